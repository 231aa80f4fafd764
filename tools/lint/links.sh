#!/bin/bash
# Every relative link in the README and the manual must lead to a file, and its anchor to a heading there.
set -u

# As GitHub makes them from headings.
anchors() {
    sed -nE '/^#+ /{s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p}' "$1"
}

status=0
while IFS=: read -r page line link; do
    link=${link:2:-1}
    path=${link%%#*}
    target=$page
    [ -z "$path" ] || target=$(dirname "$page")/$path
    if [ ! -e "$target" ] || { [ "$link" != "$path" ] && ! anchors "$target" | grep -qxF -- "${link#*#}"; }; then
        echo "$page:$line: $link leads nowhere" >&2
        status=1
    fi
done < <(grep -rnoE --include='*.md' '\]\([^):]+\)' README.md docs)
exit $status
