// Each protocol adds its kind to `Kind`. A declaration file keeps only the imports that it uses, so without these
// the published types would lack some kinds.
import "../machines/erasure/protocol.ts";
import "../machines/errand/protocol.ts";
import "../machines/handover/protocol.ts";
import "../machines/lease/protocol.ts";
import "../machines/limit/protocol.ts";
import "../machines/monitor/protocol.ts";
import "../machines/pool/protocol.ts";
import "../machines/run/protocol.ts";
import "../machines/signal/protocol.ts";
import "../machines/source/protocol.ts";
import "../machines/sweep/protocol.ts";
import "../machines/task/protocol.ts";
import "../machines/workspace/protocol.ts";
