#!/usr/bin/env bash
# The one step of action.yml. It needs px and xab on the PATH, and for GitHub also gh.
set -euo pipefail

# xab keeps these names from agents and gates.
if [ "$PROVIDER" = github ]; then
    export GH_TOKEN=$TOKEN GH_ENTERPRISE_TOKEN=$TOKEN
    # For this server alone. The empty value turns off the runner's helpers, which may store the token.
    helper=credential.$GITHUB_SERVER_URL.helper
    git config --replace-all "$helper" ''
    git config --add "$helper" '!gh auth git-credential'
else
    export FORGEJO_TOKEN=$TOKEN
fi
unset TOKEN

git config user.name >/dev/null || git config user.name backmerge
git config user.email >/dev/null || git config user.email backmerge@noreply.invalid
px setup-review --provider "$PROVIDER" --base-url "$GITHUB_SERVER_URL" --repo "$GITHUB_REPOSITORY"

arguments=(--plain --open-pr "--source-ref=origin/$SOURCE")
[ -z "$PR" ] || arguments+=("--pr=$PR" "--work-branch=backport/$PR-to-{target}")
[ -z "$VERIFY" ] || arguments+=("--verify=$VERIFY")
while read -r target; do
    [ -z "$target" ] || arguments+=("--target-ref=$target")
done <<< "$TARGETS"
while read -r argument; do
    [ -z "$argument" ] || arguments+=("$argument")
done <<< "$ARGUMENTS"
exec xab "${arguments[@]}"
