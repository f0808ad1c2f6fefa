#!/bin/sh
# Claude's external editor in a session that ccs started. See ccs/system/claude/editor.py.

for file; do :; done
name=$(sed -n 's/^[^#]*\[ccs\] \(ccs-[0-9a-f]\{16\}\) *$/\1/p' "$file" 2>/dev/null)
if [ -n "$name" ]; then
    message="${0%/*}/$name"
    # Renamed first, so that either this takes the message or its sender takes it back.
    mv "$message" "$message.taken" 2>/dev/null || exit 0
    cat "$message.taken" >"$file"
    status=$?
    rm -f "$message.taken"
    exit $status
fi

# A person asked for their editor. It is chosen as Claude would choose it.
editor=${CCS_VISUAL:-$EDITOR}
for usual in code vi nano; do
    [ -z "$editor" ] && command -v $usual >/dev/null && editor=$usual
done
case $editor in
code) editor="code -w" ;;
subl) editor="subl --wait" ;;
esac
set -f
exec ${editor:-vi} "$@"
