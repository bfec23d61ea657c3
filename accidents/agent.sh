#!/bin/sh
# A run that does work in two spells. Arguments: its desk, which no accident reaches; its name; the kinds of work.
# Each piece of work is a word that exists nowhere else, and is reported only once it has been read back.
desk=$1 run=$2
shift 2
export GIT_AUTHOR_NAME=Agent GIT_AUTHOR_EMAIL=agent@example.com
export GIT_COMMITTER_NAME=Agent GIT_COMMITTER_EMAIL=agent@example.com

reach() {
  : >"$desk/at-$1"
  until [ -e "$desk/go-$1" ]; do sleep 0.1; done
}
put() { echo "$word" >>"$1" && grep -q "$word" "$1"; }
work() {
  case $1 in
  edit) put tracked.txt ;;
  untracked) put "$word.txt" ;;
  ignored) put "$word.log" ;;
  # Only the message has the word, so that the commit itself must last.
  commit) date +%N >"$run-$spell.c" && git add "$run-$spell.c" && git commit -qm "$word" "$run-$spell.c" ;;
  esac
}

{ grep -rh --exclude-dir=.git WORK_ .; git log --format=%s; } >"$desk/seen" 2>/dev/null
for spell in 1 2; do
  reach $spell
  for kind; do
    word="WORK_${run}_${spell}_$kind"
    work "$kind" && echo "$word" >>"$desk/wrote"
  done
  echo "Spell $spell is over"
done
reach end
exit 0
