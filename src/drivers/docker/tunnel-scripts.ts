// The container's half of the tunnel. It uses what an image happens to have, since we can put no program there.

/** Not `cat`: busybox's uses `sendfile`, which keeps a pipe locked for as long as it waits on a socket. */
const copy = "dd bs=65536 2>/dev/null";

/** Joins its stdio to a pair of named pipes, and announces them. `$1` says what is spoken on them. */
const connectScript = `
cd "\${0%/*}" && mkfifo $$.in $$.out || exit
echo "\${1:-stdio} $$" >calls
exec 3<&0 4>$$.in 5<$$.out
rm -f $$.in $$.out
${copy} <&3 >&4 5<&- &
exec 4>&-
${copy} <&5
kill $! 2>/dev/null
exit 0
`;

/** The other end of the pipes at the path in `$1`. Both ends open them in one order, so neither is left waiting. */
export const attachScript = `
exec 3<&0 4<"$1.in" 5>"$1.out"
${copy} <&3 >&5 4<&- &
exec 5>&-
${copy} <&4
kill $! 2>/dev/null
`;

// Each takes a port and a command, and runs the command for every connection, with that as its stdio.
const perl = `
$SIG{CHLD} = "IGNORE";
socket(S, 2, 1, 0) && bind(S, pack("S n C4 x8", 2, shift, 127, 0, 0, 1)) && listen(S, 64) or exit 1;
while (accept(C, S) or $! == 4) {
  if ((fork // 1) == 0) { $SIG{CHLD} = "DEFAULT"; open(STDIN, "<&C") && open(STDOUT, ">&C") && exec @ARGV; exit 1 }
  close C;
}`;
const python = `
import socket, subprocess, sys
server = socket.socket()
server.bind(("127.0.0.1", int(sys.argv[1])))
server.listen(64)
while True:
    with server.accept()[0] as client: subprocess.Popen(sys.argv[2:], stdin=client, stdout=client)`;
const node = `
const [port, program, ...args] = process.argv.slice(1);
require("net").createServer({ pauseOnConnect: true }, (client) => {
  require("child_process").spawn(program, args, { stdio: [client, client, "ignore"] }).on("error", () => {});
  client.destroy();
}).listen(Number(port), "127.0.0.1");`;

/** The name of the script that is an MCP server on stdio, in the command's directory. */
export const connectName = "connect";

/**
 * Makes the directory `$1`, and listens on the port `$2` unless something does: on the host's network that is the
 * runner itself. It prints `ready`, or `deaf` if it cannot listen, and then a line for each connection.
 */
export const listenScript = `
exec 2>/dev/null
umask 077
port=$2 hex=$(printf %04X "$2")
mkdir -p "$1" && cd "$1" && mkfifo calls && printf %s '${connectScript}' >${connectName} || exit
exec 3<>calls
set -- /bin/sh "$1/${connectName}" http

listening() {
  case $(cat /proc/net/tcp /proc/net/tcp6) in
    *":$hex 00000000:0000 0A"* | *":$hex ${"0".repeat(32)}:0000 0A"*) ;;
    *) false ;;
  esac
}

state=ready tries=0
if ! listening; then
  {
    perl -e '${perl}' "$port" "$@" || python3 -c '${python}' "$port" "$@" || node -e '${node}' "$port" "$@" ||
      busybox nc -lk -s 127.0.0.1 -p "$port" -e "$@" || busybox nc -ll -p "$port" -e "$@"
  } >/dev/null &
  until listening || [ $((tries += 1)) -gt 500 ]; do
    kill -0 $! || { state=deaf; break; }
    sleep 0.02
  done
fi
echo $state
cat <&3
`;
