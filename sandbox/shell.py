"""Turns a shell command into the words that run it, with bash where there is one."""

_SHELL = 'shell=$(command -v bash || command -v sh); exec "$shell" -c "$0" "$shell" "$@"'
# `set -e` alone passes over a line such as `build && test` whose first half fails. So the statements are evaluated one
# by one, and the shell's own parser says where each ends. `$?` is carried across, for scripts that `set +e`.
_STRICT = r"""
if (set -o pipefail) 2>/dev/null; then
    set -o pipefail
else
    case $1 in *[!\|]\|[!\|]*)
        echo "This shell cannot notice a failure inside a pipe. Put bash in the image, or do without the pipe."
        exit 2
    esac
fi
_newline='
'
_rest=$1$_newline _statement= _status=0
set -e --
while [ -n "$_rest" ]; do
    _statement=$_statement${_rest%%"$_newline"*}$_newline
    _rest=${_rest#*"$_newline"}
    if [ -z "$_rest" ] || "$0" -n -c "{ :$_newline$_statement}" 2>/dev/null; then
        (exit "$_status") && :
        eval "$_statement"
        _status=$? _statement=
    fi
done
exit "$_status"
"""


def in_shell(command: str) -> tuple[str, ...]:
    """Run the command as a person's shell would: its exit code is that of its last part."""
    return ("sh", "-c", _SHELL, command)


def in_strict_shell(command: str) -> tuple[str, ...]:
    """Run the command so that it fails as soon as one of its lines, or any part of a pipe, fails."""
    return (*in_shell(_STRICT), command)
