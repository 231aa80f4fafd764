# Reads the rules, and then lines of "user used how". Prints each use that breaks a rule.

function folder_of(path) {
    sub(/\/[^\/]*$/, "", path)
    return path
}

function is_within(path, folder) {
    return index(path, folder "/") == 1
}

function layer_of(path, layer) {
    for (layer in layers)
        if (is_within(path, layer))
            return layer
    return ""
}

# The first folder of the path below `parent`, or "." for a file of the parent itself.
function part_of(path, parent, names) {
    return split(substr(path, length(parent) + 2), names, "/") > 1 ? names[1] : "."
}

function complain(why) {
    printf "%s uses %s (%s): %s\n", $1, $2, $3, why
    failed = 1
}

function check_order(parent, from, to) {
    from = part_of($1, parent)
    to = part_of($2, parent)
    if (!((parent, from) in rank) || !((parent, to) in rank))
        complain("a folder of " parent " has no place in its order")
    else if (rank[parent, from] < rank[parent, to])
        complain("in " parent ", " from " lies below " to)
}

NR == FNR {
    if ($2 == "uses") {
        layers[$1]
        for (i = 3; i <= NF; i++)
            allowed[$1, $i]
    } else if ($2 == "orders") {
        ordered[$1]
        for (i = 3; i <= NF; i++)
            rank[$1, $i] = i
    }
    next
}

{
    from = layer_of($1)
    to = layer_of($2)
    if (from == "" || (from != to && !((from, to) in allowed)))
        complain("its layer may not use " to)
    for (parent in ordered)
        if (is_within($1, parent) && is_within($2, parent))
            check_order(parent)
    if ($2 ~ /_internal\.h$/ && !is_within($1, folder_of($2)))
        complain("that header is private to its folder")
}

END {
    exit failed
}
