#!/bin/bash
# run.sh PROGRAM...: runs test programs side by side. Prints the closing lines of each that passes,
# all the output of each that fails, and the totals. The full output stays in PROGRAM.log.
set -u

run_one() {
    local program=$1 started=$SECONDS status report
    timeout -k 5 "${VENN_TEST_SECONDS:-600}" "$program" >"$program.log" 2>&1 </dev/null
    status=$?
    if [ $status -eq 0 ]; then
        report=$(grep -aE '^\[  (PASSED|SKIPPED) +\]' "$program.log" | uniq)
    else
        echo "exit status $status" >>"$program.log"
        report=$(cat "$program.log")
    fi
    printf '%s (%d s)\n%s\n' "$program" $((SECONDS - started)) "$report"
    [ $status -eq 0 ] || echo "$program" >>"$failures"
}

if [ $# -eq 0 ]; then
    echo "No test matches." >&2
    exit 1
fi
failures=$(mktemp)
trap 'rm -f "$failures"' EXIT
export -f run_one
export failures
export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1} TSAN_OPTIONS=${TSAN_OPTIONS:-halt_on_error=1}

# Many tests wait for a disk or a timer, so there are more of them at once than cores.
# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\n' "$@" | xargs -P $((2 * $(nproc))) -n 1 bash -c 'run_one "$0"'

passed=$(cat "${@/%/.log}" | grep -ac '^\[       OK \]')
sed 's/^/FAILED: /' "$failures"
echo "$passed passed, $(wc -l <"$failures") failed"
[ ! -s "$failures" ]
