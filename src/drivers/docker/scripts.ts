/**
 * Runs its arguments. It stays as their parent, and so marks them even if they clear their environment. A handler,
 * unlike an ignored signal, is not inherited, and makes the shell wait for the command's own exit code.
 */
export const commandScript = 'trap : TERM; "$@"; exit $?';

/**
 * A uid that the image lacks gets `/` for a home, which it cannot write to, and no name for git to commit under. It is
 * given the one, and the other if git finds none elsewhere.
 */
export const homeScript = `
if [ "\${HOME:-/}" = / ] && [ ! -w / ] && mkdir -p /tmp/moorline-home 2>/dev/null; then
  export HOME=/tmp/moorline-home
  git var GIT_COMMITTER_IDENT >/dev/null 2>&1 || [ -e "$HOME/.gitconfig" ] ||
    printf '[user]\\n\\tname = Moorline\\n\\temail = moorline@localhost\\n' >"$HOME/.gitconfig"
fi
`;

/** Writes its input to the private file in $1. */
export const writeScript = `umask 077; mkdir -p "\${1%/*}" && cat >"$1"`;

/**
 * Ends the processes marked with the variable in $1, their sessions and their descendants. A line on stdin means
 * TERM, and the end of stdin means KILL: the engine closes it however the bridge ends, even by KILL. Then it
 * removes the directory in $2.
 */
export const watchdogScript = `
marker=$1 directory=$2 sessions=" "

scan() {
  found=" " grew=yes
  for process in /proc/[0-9]*; do
    case $(tr -d '\\0' <"$process/environ") in *"$marker"*) found="$found\${process#/proc/} " ;; esac
  done
  while [ "$grew" ]; do
    grew= live=
    for file in /proc/[0-9]*/stat; do
      read -r stat <"$file" || continue
      set -- "\${stat%% *}" \${stat##*) }
      pid=$1 state=$2 parent=$3 session=$5
      [ "$state" = Z ] && continue
      case $found in *" $pid "*)
        live="$live $pid"
        case " 0 1$sessions" in *" $session "*) ;; *) sessions="$sessions$session " grew=yes ;; esac
        continue ;;
      esac
      case $found in *" $parent "*) ;; *) case $sessions in *" $session "*) ;; *) continue ;; esac ;; esac
      found="$found$pid " grew=yes
    done
  done
  [ "$live" ]
}

kill_all() {
  rounds=0
  while [ $((rounds += 1)) -le 100 ] && scan; do kill -KILL $live; done
}

trap '' PIPE
exec 2>/dev/null
echo ready
while read -r request; do
  scan && { kill -TERM $live; kill -CONT $live; }
  [ "$request" = last ] && break
done
kill_all
# A bridge that died just after asking for the command may have it start only now.
[ "$request" = last ] || { sleep 1; kill_all; }
rm -rf "$directory"
`;
