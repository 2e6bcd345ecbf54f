# Shared by run-bundle and sanitize: unpack the bundle, run jobs under a time limit, and report.
# shellcheck shell=bash disable=SC2034

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
out=results limit=150 max_jobs=$(nproc) filter=
labels=()

fail() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# Takes one of the options that both commands have, with its value.
set_option() {
  (($# > 1)) || fail "$1 needs a value"
  if [[ $1 == --limit || $1 == --jobs ]]; then
    [[ $2 =~ ^[1-9][0-9]{0,5}$ ]] || fail "$1 is \`$2\`; it must be a whole number from 1 to 999999"
  fi
  case $1 in
    --out) out=$2 ;;
    --limit) limit=$2 ;;
    --jobs) max_jobs=$2 ;;
    --filter) filter=$2 ;;
  esac
}

# Sets $programs to a temporary folder that holds the bundle's programs.
unpack() {
  local archive=$here/programs.tar.xz
  [[ -f $archive ]] || archive=$here/../bundle/programs.tar.xz
  [[ -f $archive ]] || fail "there is no bundle; make one with scripts/bundle"
  mkdir -p -- "$out" || fail "cannot make the folder \`$out\`"
  work=$(mktemp -d)
  trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$work"' EXIT
  programs=$work/programs
  mkdir "$programs"
  tar -C "$programs" --no-same-owner -xJf "$archive" || fail "cannot unpack $archive"
}

# start LABEL COMMAND...: runs it in the background, once fewer than $max_jobs are running.
# Its log is $work/N.log, where N is its index in $labels.
start() {
  local job=$work/${#labels[@]}
  labels+=("$1")
  shift
  while (($(jobs -pr | wc -l) >= max_jobs)); do sleep 0.05; done
  (
    began=$SECONDS status=0
    timeout --kill-after=5 "$limit" "$@" </dev/null >"$job.log" 2>&1 &
    trap 'kill $!' TERM
    wait $! || status=$?
    echo "$status $((SECONDS - began))" >"$job.end"
  ) &
}

# Sums the tests that passed in the logs so far.
tests_passed() {
  cat "$work"/*.log | awk '/^test result:/ { passed += $4 } END { print passed + 0 }'
}

# report LOG: waits, joins the logs into that file, and shows what failed and then a table.
report() {
  local index status seconds verdict counts table='' failures=0
  wait
  : >"$1"
  for index in "${!labels[@]}"; do
    read -r status seconds <"$work/$index.end"
    case $status in
      0) verdict=ok ;;
      124) verdict='TIMED OUT' ;;
      *) verdict="FAILED ($status)" ;;
    esac
    { echo "==== ${labels[index]}: $verdict" && cat "$work/$index.log"; } >>"$1"
    if ((status)); then
      failures=$((failures + 1))
      echo "==== ${labels[index]}: $verdict"
      sed '/ \.\.\. ok$/d; /^$/d' "$work/$index.log" | tail -n 25 | cut -c 1-240
    fi
    counts=$(sed -nE 's/^test result: \w+\. ([0-9]+ passed); ([0-9]+ failed).*/\1, \2/p' "$work/$index.log" | tail -n 1)
    table+=$(printf '%-52s %-12s %4d s  %s' "${labels[index]}" "$verdict" "$seconds" "$counts")$'\n'
  done
  printf '\n%s' "$table"
  echo "$failures of ${#labels[@]} failed, in $SECONDS s; the whole log is $1"
  ((failures == 0))
}
