const second = 1000;
const minute = 60 * second;
const hour = 60 * minute;
const day = 24 * hour;
const KiB = 1024;
const MiB = 1024 * KiB;

/** Every bound on a size, count or duration. Input past one is refused. */
export const limits = {
  idCharsMax: 240,
  lineCharsMax: 4096,
  payloadBytesMax: 4 * MiB,
  tenantCharsMax: 100,
  commandPartsMax: 4096,
  logPageBytesMax: 256 * KiB,
  followBufferMax: 10_000,
  specBytesMax: 4 * KiB,
  /** The context of a host's own kind, and each of its events, parameters and results. */
  ownJsonCharsMax: 64 * KiB,
  /** The `always` transitions and raised events that may follow from one event to a host's own machine. */
  ownTransitionsMax: 1000,
  /** A delay of this or more, such as `Number.MAX_SAFE_INTEGER`, means never. It is about 1,000 years. */
  delayMsMax: 2 ** 45,
  /** Arrays and objects inside one another, in a run's input or output, or a lease's spec. */
  jsonDepthMax: 256,
  /** In one HTTP body, or one message from an agent. */
  jsonValuesMax: 500_000,
  /** In one object there. A key costs far more to check than an item of an array. */
  jsonKeysMax: 50_000,
  /** Ten years, with their leap days. */
  durationMsMax: 3653 * day,
  pageSizeMax: 500,
  /** Statuses with more entities than this are counted as "at least". */
  countMax: 1000,
  stuckShownMax: 100,
  idleShownMax: 100,
  approvalsShownMax: 100,
  /** In a task's explanation. `list` pages through the rest. */
  runsShownMax: 100,
  waitersShownMax: 100,
  matchesShownMax: 50,
  tenantsShownMax: 1000,
  /** The files, and the commits, that are named as at stake. */
  stakesShownMax: 100,
  titleCharsMax: 200,
  /** A list does not open a run's input of more than this to find its command. */
  titleSourceBytesMax: 256 * KiB,
  messagesPerStepMax: 100_000,

  /** A limit on runs or on leases. */
  permitsMax: 1_000_000,
  weightMax: 1000,
  /** Either way from zero. */
  priorityMax: 1000,
  poolSizeMax: 500,
  usageRowsMax: 10_000,
  /** How many waiters ahead of a run are counted, to give its place. */
  placeCountedMax: 10_000,
  /** How many of the things that an erasure would lose are named. */
  lossesShownMax: 200,

  queuedRunsMax: 200,
  leasesPerRunMax: 16,
  retriesMax: 100,
  causesPerTaskMax: 32,
  followersPerTaskMax: 256,
  workspacesPerTaskMax: 32,
  tasksPerWorkspaceMax: 256,
  checkoutNotesMax: 10,
  /** Ignored files that are copied into one checkout. */
  copiedFilesMax: 10_000,
  /** Of a task's id, in its branch's name. At four bytes each, it still fits in a file name. */
  branchTaskCharsMax: 56,
  disposableGlobsMax: 64,
  risksKeptMax: 10,
  orphansPerSweepMax: 25,
  /** Risks of one kind that an inspection of a git worktree lists. */
  risksListedMax: 100,
  gitOutputBytesMax: 256 * MiB,
  /** Commits of a base branch, touching the same files as a checkout, that are searched for its squash. */
  squashCandidatesMax: 1000,
  /** A remote's newest pull requests, which are searched for a checkout's commits. */
  pullRequestsSearchedMax: 1000,
  /** Branches and pull requests that add to a checkout's commits, and are searched for in the base. */
  continuationsMax: 20,
  repositoryDepthMax: 16,
  /** The patch that shows a workspace's change. */
  patchCharsMax: 4 * MiB,
  /** The files, old and new, that are read to make it. */
  comparedBytesMax: 64 * MiB,
  /** Runs that a worktree's lock names. One that fails is never finalized, and so never taken off. */
  runsInLockMax: 256,

  exportAttemptsMax: 3,
  prepareAttemptsMax: 5,
  acquireAttemptsMax: 5,
  recoveryAttemptsMax: 3,
  /** How often in a row a sandbox may send garbage before its run gives it up. */
  garbageMax: 3,
  /** News from a sandbox that nobody asked for and that changes nothing in the end, for one run. */
  chatterMax: 200,
  /** How often a set-up command is started for one run, if its runner keeps being lost. */
  setupStartsMax: 3,
  /** How much of a failed set-up's output its run shows. The log has all of it. */
  setupLinesShownMax: 10,
  setupBytesShownMax: 2 * KiB,
  wakeDeliveriesMax: 3,
  /** Defects and lost claims in a row, with no progress between them, before an entity is parked. */
  strikesMax: 6,

  /** How long a process may take to die after KILL before it counts as a survivor. */
  killWaitMsMax: 5 * second,
  /** How long `ps` or `lsof` may take to answer. */
  processListMsMax: 30 * second,
  /** Long enough for crash recovery, or a last checkpoint, on a slow disk. */
  postgresWaitMsMax: 5 * minute,
  socketPathBytesMax: 100,
  /** From TERM to KILL when a driver stops a resource. */
  stopGraceMsMax: 5 * second,
  sandboxRequestMsMax: minute,
  /** Far beyond the 70 s that E2B allows itself, so that only a dead connection is given up. */
  sandboxPauseMsMax: 5 * minute,
  /** How much less than the time asked for a sandbox may be granted. It covers the difference between clocks. */
  sandboxShortfallMsMax: minute,

  monitorNotesCharsMax: 500,
  monitorServiceCharsMax: 120,
  monitorRefCharsMax: 500,
  monitorAttemptsMax: 100,
  yieldsKeptMax: 16,
  signalTextCharsMax: 16_000,
  signalBytesMax: 64 * KiB,
  /** For one task, that no run has yet answered. */
  signalsUnreadMax: 100,
} as const;

/** The waits that are part of a lifecycle. */
export const delays = {
  queueMs: day,
  approvalMs: day,
  setupMs: 15 * minute,
  /** For making a checkout in a sandbox, and for saving one and reading it back. */
  sandboxCheckoutMs: 15 * minute,
  firstReachMs: second,
  lastReachMs: 30 * second,
  /** Troubles with a sandbox that come closer together than this count as a row. */
  troubleRowMs: 5 * minute,
  /** A connection to a sandbox that lasted this long is made again at once, with no word to its run. */
  soundConnectionMs: 2 * second,
  exportRetryMs: 30 * second,
  firstRetryMs: 30 * second,
  lastRetryMs: 30 * minute,
  firstSetUpRetryMs: second,
  firstLaunchRetryMs: 5 * second,
  lastLaunchRetryMs: 5 * minute,
  warmMs: 10 * minute,
  stoppedMs: 7 * day,
  /** How far a provider's list may lag behind what exists, with room to spare. */
  listLagMs: minute,
  /** The longest pause before a driver that has no capacity is asked again. */
  lastRoomRetryMs: 5 * second,
  /** How long a pool keeps a sandbox before it replaces it. */
  spareMs: hour,
  firstErasureLookMs: 100,
  lastErasureLookMs: 10 * second,
  orphanGraceMs: hour,
  /** How long a stopped sandbox stays quick to resume, and counts against its service's disk quota. */
  archiveMs: 5 * minute,
  /** How long `gc` waits to report what came of each of its decisions. */
  collectWaitMs: 30 * second,
  cooldownMs: day,
  firstRecheckMs: 10 * minute,
  lastRecheckMs: day,
  inspectionFreshMs: 5 * minute,
  recoveryClaimMs: 5 * minute,
  providerCallMs: 300 * second,
  finalizeCallMs: 30 * second,
  /** How long after a provider's deadline we still wait for its answer. */
  providerGraceMs: 10 * second,
  gitRemoteMs: 2 * minute,
  /** How long a new checkout waits for a remote to list its branches, before it goes by the last known ones. */
  gitListMs: 20 * second,
  /** From TERM to KILL for a git that is no longer wanted. */
  gitStopMs: second,
  lockRetryMs: 50,
  workerStartMs: 30 * second,
  workerStopMs: 2 * second,
  firstWorkerRestartMs: 100,
  lastWorkerRestartMs: 30 * second,
  hookCallMs: minute,
  /** For an effect of a host's own kind. */
  effectCallMs: 2 * minute,
  /** How long a runner works on with no node watching it, before it ends its run. */
  runnerLingerMs: day,
  /** How long an agent gets to notice that its runner has died, before it counts as having outlived it. */
  orphanExitMs: 3 * second,
  historyMs: 30 * day,
} as const;

/** The bounds of a runner, and of a node's dealings with one. */
export const runnerLimits = {
  logBytesMax: 32 * MiB,
  /** All that an agent may print in one run, logged or not. */
  outputBytesMax: 256 * MiB,
  /** One message from an ACP agent, and all that the agent has left unread. */
  messageBytesMax: 16 * MiB,
  controlBytesMax: 32 * MiB,
  toolCallBytesMax: 4 * MiB,
  connectionsMax: 64,
  /** Requests of one MCP client on stdio that are under way at once. */
  stdioRequestsMax: 16,
  runsKeptMax: 32,
  excerptCharsMax: 500,
  toolCallsInFlightMax: 1024,
  answerCharsMax: 64 * KiB,
  /** Requests that wait for a person at once. More are denied. */
  approvalsWaitingMax: 64,
  approvalInputCharsMax: 64 * KiB,
  approvalInputDepthMax: 32,
  approvalDiffsMax: 64,
  /** Shared among a request's old and new texts. */
  approvalDiffCharsMax: 256 * KiB,

  /** How long a new runner waits for its first turn. */
  beginMs: minute,
  /** From an ACP agent's start until it has a session. */
  handshakeMs: 2 * minute,
  /** Between `session/cancel` and TERM. */
  cancelMs: 2 * second,
  /** Between TERM and KILL. */
  graceMs: 3 * second,
  /** For the last output of an agent that has exited. */
  drainMs: second,
  /** For a process that should be on its way out. */
  exitMs: 2 * second,
  /** For an answer from a runner that may be frozen. */
  answerMs: 2 * second,
  /** A watching node and its runner show each other life at least this often. */
  heartbeatMs: 30 * second,
  /** How long a tool call waits for a node that is restarting. */
  nodeRestartMs: 30 * second,
  toolRetryMs: 250,
  /** Between tries of a write that the disk has refused. */
  writeRetryMs: 250,
  /** Between a warden's looks at the agent of a dead runner. */
  orphanCheckMs: 500,
  toolCallMs: 2 * minute,
  /** How long a credential outlasts the runner's wait for a node. */
  credentialSlackMs: day,
  /** How long another build's program is kept after it last started a runner. */
  programKeptMs: 30 * day,
} as const;

/** The bounds of a node's stream to a sandbox. A sandbox that passes one is cut off, or made to wait. */
export const sandboxLimits = {
  /** From `exec` to the porter's greeting, which may include sending the program. */
  connectMs: minute,
  answerMs: 2 * minute,
  heartbeatMs: 3 * second,
  /** Beats in a row in which nothing arrived, after which either side hangs up. */
  silentBeatsMax: 4,
  /** How long a porter is kept after its last use. */
  idleMs: 10 * second,
  /** For a porter on its way out. */
  leaveMs: 2 * second,
  /** What a shell's profile may print before the greeting. */
  noiseBytesMax: 16 * KiB,
  stderrBytesMax: MiB,
  replyBytesMax: 4 * MiB,
  /** The JSON of what a machine may keep of a reply: all but an agent's answer and a request for approval. */
  keptCharsMax: 64 * KiB,
  callsMax: 256,
  /** What a sandbox may leave unread. */
  unsentBytesMax: 64 * MiB,
  /** Bytes of one call's stream that may be on their way, or waiting to be read. */
  windowBytes: MiB,
  chunkBytesMax: 64 * KiB,
  /** A smaller chunk counts as this much, which bounds their number too. */
  chunkBytesMin: KiB,
  /** How long small writes are gathered into one chunk. */
  gatherMs: 2,
  readBytesMax: 4 * MiB,
  toolCallsMax: 4,
  frames: { perSecond: 4000, burst: 4000 },
  /** Answers to `watch`, each of which may cost a commit. */
  news: { perSecond: 2, burst: 50 },
  /** Reads of a file, and word that it has grown. */
  reads: { perSecond: 100, burst: 500 },
  toolCalls: { perSecond: 10, burst: 100 },
} as const;

/** The bounds of a driver's connection to a process that it started with `exec`. */
export const execLimits = {
  heartbeatMs: 5 * second,
  /** After this many heartbeats with nothing heard, the connection is lost. */
  silentBeatsMax: 6,
  /** What each stream may have on its way, or waiting for its reader. */
  windowBytes: 256 * KiB,
  /** In one line of the relay. */
  pieceBytes: 32 * KiB,
  /** Daytona hangs up on a message of more than 64 KiB. */
  messageCharsMax: 48 * KiB,
  /** For the last output of a process that has exited, if something else keeps its outputs open. */
  drainMs: 500,
  /** How long a container's output that ends like the start of a mark is kept back. */
  markWaitMs: 50,
  /** How long the shell around a container's command stays after it, while the last output gets through. */
  lingerMs: 10 * second,
  /** Well within Daytona's shortest idle timer, which is a minute. */
  keepAliveMs: 20 * second,
  e2bKeepAliveMsMax: 5 * minute,
} as const;

/** The bounds of a run's transcript, and of what its log shows of an event. What is past one is cut. */
export const transcriptLimits = {
  bytesMax: 64 * MiB,
  /** One piece of a message, a thought or a process's output; a tool's output; the JSON of its input. */
  textCharsMax: 32 * KiB,
  /** A title, a path, a step of a plan or a note. */
  titleCharsMax: 500,
  /** Steps of a plan, and files of a diff. */
  itemsMax: 100,
  diffCharsMax: 128 * KiB,
  /** What the limits above come to in JSON, where a character can take six bytes, with room to spare. */
  eventBytesMax: 2 * MiB,
  pieceBytesMax: 200 * KiB,
  /** In one call of `runs.append`, which refuses more. */
  appendedEventsMax: 1000,
  /** Tool calls that have begun and not ended, whose details are remembered. */
  openCallsMax: 128,
  /** Those that have ended, whose late updates are passed over. */
  endedCallsMax: 1024,
  /** How long chunks are gathered into one event. */
  gatherMs: 100,
  /** How long the log holds an agent's standard error back, so as not to break the line that it is saying. */
  asideMs: 2 * second,
  /** The end of a sentence is written even though a secret begins with it, if it is no longer than this. */
  harmlessCharsMax: 3,

  shownLinesMax: 12,
  shownDiffLinesMax: 60,
  shownLineCharsMax: 200,
  contextLines: 2,
  /** More changed lines than this are shown as all removed and all added, since comparing them is quadratic. */
  comparedLinesMax: 1000,
} as const;

/** The bounds of the Kubernetes driver. */
export const kubernetesLimits = {
  /** The size of a volume, unless a spec or a template gives one. */
  storageBytes: 10 * 1024 * MiB,
  pageSize: 250,
  firstPollMs: 50,
  lastPollMs: 2 * second,
  /** The end of a call's time, which is kept for removing a pod that could not start. */
  undoMs: 10 * second,
  /** How long requests share their connections before the credentials for them are read again. */
  poolMs: minute,
  silenceMs: 30 * second,
  /** How many times as long a connection may be silent while input may be waiting for the process to read it. */
  blockedSilences: 10,
  /** Output of one stream that its reader has not taken, before the connection is no longer read. */
  unreadBytesMax: 256 * KiB,
  /** Input is sent in pieces of this size. */
  pieceBytesMax: 64 * KiB,
  frameBytesMax: 4 * MiB,
} as const;

/** How the data directory's disk is watched. */
export const diskLimits = {
  checkMs: 2 * second,
  /** With less than either of these free, a write of `probeBytes` decides whether the disk is full. */
  roomyBytes: 64 * MiB,
  roomyFiles: 1000,
  probeBytes: 32 * KiB,
} as const;

/** How far the path runner goes in a host's own kind, whose contexts and outputs may be endless. */
export const pathLimits = {
  stepsMax: 200,
  /** Contexts that one search tells apart in one state. */
  contextsPerStateMax: 100,
  /** An effect's latest outputs, from which its next is foreseen. */
  outputsKeptMax: 4,
  /** Tries at a state or transition that an effect's output keeps leading away from. */
  triesMax: 5,
  /** Answers and timers that an entity with no foreseen way to rest is given. */
  idleStepsMax: 25,
} as const;

/** How a node paces its own work. */
export const pacing = {
  claimBatchMax: 500,
  commitBatchMax: 500,
  /** The payloads of one shared commit, unless it has only one step. */
  commitPayloadCharsMax: 8 * MiB,
  committers: 2,
  readBatchMax: 250,
  readers: 2,
  /** Up to this many that are waiting go in one batch. More are split among the committers, or the readers. */
  batchSplitMin: 16,
  /** Entities that a process remembers, having just read or written them. */
  recentMax: 2000,
  /** How long after the last reading of the database's clock a command may go by it. */
  clockTrustMs: 10 * second,
  /** Tries without locks: first from what is remembered, then from a fresh read. */
  optimisticTries: 2,
  /** How often a step may wait its turn behind another of this process's, before it takes locks instead. */
  turnsMax: 8,
  /** Messages up the lock order that one step delivers itself. */
  deliveriesPerStepMax: 64,
  /** How long a waiter trusts this process to make the change, before it has the database announce it. */
  localWaitMs: 100,
  /** How long after its own commits a node looks at the schedule, if nothing is due sooner. */
  tidyMs: 250,
  pruneBatchMax: 1000,
  /** How long past its age history may wait, so that it is pruned in batches. */
  pruneSlackMs: hour,
  /** How long a step waits for a row that someone else has locked, before it steps aside. */
  lockPatienceMs: 100,
  firstRecheckMs: 5,
  lastRecheckMs: second,
  firstStrikeMs: second,
  lastStrikeMs: 30 * second,
  firstReconnectMs: 100,
  lastReconnectMs: 2 * second,
  statementMs: 30 * second,
  /** For each server that a URL names, unless it has a `connect_timeout`. */
  connectMs: 5 * second,
  keepAliveMs: 30 * second,
  idleConnectionMs: 10 * minute,
  /** How long a connection that cannot write is kept, and how often the primary is then looked for. */
  readOnlyMs: second,
  /** How long a command whose COMMIT went unanswered keeps trying to learn the outcome. */
  commitDoubtMs: minute,
  announceMs: 25,
  echoMs: 3 * second,
  pollMs: second,
  undeliverableMs: minute,
  /** How far one node's idea of the time may be behind another's. */
  clockLagMsMax: second,
  /** Work that has waited this long for a node is shown as stuck. */
  overdueMs: 10 * second,
  /** After this long, a call in flight takes up room only for its own tenant. */
  stalledMs: 2 * second,
  /** Calls in flight in one lane, stalled ones among them, as a multiple of `callsPerDriver`. */
  overflowMax: 4,
  /** How long health stays degraded after one of the node's own loops has crashed. */
  recoveryMs: 30 * second,
  /** How long writers go on announcing changes to a follower that has not been heard from. */
  followerMs: 10 * minute,
  /** How long the supervisors of a machine get to show that they are alive, before it is retired. */
  rollCallMs: 3 * second,
  /** How many due rows a node claims at once while it has a full batch of actors still at work. */
  swampedBatchMax: 32,
  /** How many tenants' turns a node remembers in one lane. */
  rotaTenantsMax: 2000,
  /** How many waiters one round of admission reads. It grows while all that are read get in. */
  firstSurveyed: 16,
  surveyedMax: 500,
  /** A waiter that cannot be let in this often in a row is passed over for a moment, so that it holds up no other. */
  missesMax: 3,
  erasedAtOnceMax: 50,
} as const;

/** The bounds of the HTTP API. */
export const httpLimits = {
  /** Room for the largest payload, even from a client that escapes all but ASCII. */
  bodyBytesMax: 16 * MiB,
  /** Requests open at once, streams and waits among them. Only those that were let in count. */
  requestsMax: 10_000,
  /** Below the time after which proxies commonly give up on a request. */
  waitMsMax: 25 * second,
  keepAliveMs: 15 * second,
  /** How long closing waits for a stream whose client has stopped reading. */
  closeMs: 5 * second,
} as const;

/** The bounds of the `moorline` program. */
export const cliLimits = {
  /** For a supervisor's answer to a request that does not wait for anything. */
  answerMs: 90 * second,
  /** How long a command that waits goes on trying a supervisor that has gone. */
  absenceMs: 10 * minute,
  reconnectMs: 250,
  journalEntriesShown: 10,
  /** The width of a list, unless a terminal is wider. */
  columns: 100,
  taskCharsShown: 20,
  /** Of why a thing failed, in a list. `explain` says all of it. */
  problemLinesShown: 3,
  postgresCheckMs: second,
  postgresRetryMs: 5 * second,
  doctorProbeMs: 10 * second,
  /** `doctor` complains of a clock that is further than this from the database's. */
  clockOffsetMsMax: 5 * second,
  /** Only ends a demo that hangs: no check depends on it. */
  demoStepMs: 5 * minute,
  demoKeepMs: hour,
} as const;

/** The bounds of the store that holds logs, transcripts and exports. */
export const storeLimits = {
  chunkBytesMax: 512 * KiB,
  /** Chunks that one read gathers. */
  chunksReadMax: 64,
  /** The pause between two copies of a run's growing output, which bounds the statements that a chatty agent causes. */
  copyPauseMs: 200,
  /** How long after it was put an object that no chunk names is deleted. It outlasts any call to the host's store. */
  looseMs: hour,
  sweepBatchMax: 100,
  exportPageBytes: 2 * MiB,
} as const;

/** The bounds of a workspace's export. A checkout that is past one is not saved, and keeps its sandbox. */
export const exportLimits = {
  /** As it is stored, compressed. */
  bytesMax: 512 * MiB,
  unpackedBytesMax: 4096 * MiB,
  /** Directories, and files that differ from the index, or there from HEAD. */
  entriesMax: 500_000,
  entryBytesMax: 16 * MiB,
  /** All of the entries together, less the contents of files. They are held in memory. */
  listBytesMax: 128 * MiB,
  /** Of all reflogs together, and of one file in which git keeps the state of a command. */
  gitStateBytesMax: 64 * MiB,
  /** What git may allocate at once while it opens an export on a node. */
  gitAllocationBytesMax: 1024 * MiB,
  filesReadAtOnceMax: 16,
} as const;
