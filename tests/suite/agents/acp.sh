# An agent in the Agent Client Protocol. It asks for one tool of each kind, and does what it may.
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
update() { printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s1","update":%s}}\n' "$1"; }
say() { update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}}"; }
options='[{"optionId":"ever","name":"","kind":"allow_always"},{"optionId":"yes","name":"","kind":"allow_once"},{"optionId":"no","name":"","kind":"reject_once"}]'
ask() {
    update "{\"sessionUpdate\":\"tool_call\",\"toolCallId\":\"t\",\"title\":\"Use it\",\"kind\":\"$1\"}"
    printf '{"jsonrpc":"2.0","id":9,"method":"session/request_permission","params":{"sessionId":"s1","toolCall":{"toolCallId":"t","locations":[{"path":"%s"}]},"options":%s}}\n' "$2" "$options"
    read -r reply
    case $reply in *'"optionId":"yes"'*) allowed="$allowed $1" ;; esac
}

echo 'A banner'
while read -r line; do
    id=$(printf '%s\n' "$line" | sed 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/')
    case $line in
    *'"initialize"'*) answer '"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
    *'"session/new"'*) answer '"result":{"sessionId":"s1"}' ;;
    *'"session/load"'*) loaded=yes; say 'An old reply'; answer '"result":{}' ;;
    *'"session/prompt"'*)
        [ ! -e ~/out/trouble ] || . ~/out/trouble
        for kind in read edit execute fetch other; do ask $kind "$PWD/f"; done
        ask delete "$PWD/../app/README.md"
        # It does not ask for this.
        [ "$PX_STEP" = draft ] || touch "work$loaded$PX_ROLE" || allowed="$allowed refused"
        echo "allowed in $PX_STEP:$allowed" >&2
        say '{\"verdict\": '; say '\"approve\"}'
        update '{"sessionUpdate":"usage_update","used":1,"size":9,"cost":{"amount":0.5,"currency":"USD"}}'
        answer '"result":{"stopReason":"end_turn","usage":{"totalTokens":30,"inputTokens":20,"outputTokens":10}}'
        ;;
    esac
done
