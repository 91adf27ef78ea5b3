# A scripted agent. $1 is the folder in which it records its calls and prompts.
set -e
RECORDS=$1
SLUG=${PX_MISSION_DIR##*/}
# Several of one agent may run at once, and its name may be any text.
PROMPT=$(mktemp)
cat > "$PROMPT"
cat "$PROMPT" > "$RECORDS/prompt-$(echo "$PX_AGENT" | tr / -)-$PX_STEP${SLUG:+-$SLUG}"
echo "$PX_AGENT $PX_STEP" >> "$RECORDS/calls"

# Succeeds only the first time that it is called with a name.
once() { mkdir "$RECORDS/once-$1" 2>/dev/null; }
# Waits until someone has called `once` with a name.
await() { until [ -d "$RECORDS/once-$1" ]; do sleep 0.02; done; }

plan() {
    sed 's/TODO(plan).*/None/' "$PX_MISSION_DIR/MISSION.md" > "$PROMPT.plan"
    mv "$PROMPT.plan" "$PX_MISSION_DIR/MISSION.md"
}
checkpoint() {
    printf '## Goal Check\n\n| Criterion | Evidence |\n|---|---|\n| done | see the diff |\n\nNext action: review\n' \
        > "$PX_MISSION_DIR/CP-1.md"
}
commit() { git add --all; git commit --quiet --allow-empty --no-verify -m "WIP by $PX_AGENT"; }
keep_both_sides() {
    git diff --name-only --diff-filter=U | while read -r file; do
        sed '/^|||||||/,/^=======/d' "$file" | grep -v '^[<=>]\{7\}' > "$PROMPT.merged"
        mv "$PROMPT.merged" "$file"
    done
}
approve() { echo '{"verdict": "approve"}'; }
reject() { echo "{\"verdict\": \"reject\", \"findings\": [{\"severity\": \"important\", \"title\": \"$1\"}]}"; }
hit_limit() { echo 'Error: usage limit reached. Try again in 3 hours.' >&2; exit 1; }

case $PX_STEP in
# STEPS
draft) plan ;;
active) echo "$SLUG" > "$SLUG.txt"; checkpoint; commit ;;
review) approve ;;
analyze) echo '{"status": "missing"}' ;;
scout | dispatch | synthesis) echo "{\"summary\": \"$PX_STEP done\"}" ;;
apply | conflict-resolution) keep_both_sides ;;
esac
