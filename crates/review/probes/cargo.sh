# Written by px. Under `cargo test --quiet`, it has a test program name its tests all the same.
for last; do :; done
if [ "$last" = --quiet ] && [ "${1%/deps/*}" != "$1" ]; then
    echo "     Running tests ($1)"
    for word; do
        shift
        [ "$word" = --quiet ] || set -- "$@" "$word"
    done
fi
exec "$@"
