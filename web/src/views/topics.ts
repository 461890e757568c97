// Which tables go together, and how best to chart each. A table that is not named here still gets a view and a chart.

export type Chart =
  /** The largest rows, by any figure; these are offered first. */
  | { kind: "ranking"; figures?: string[]; label?: string[] }
  /** Parts of a whole, for each row. */
  | { kind: "stack"; parts: string[]; label?: string[] }
  /** Parts of each step. */
  | { kind: "steps"; parts: string[] }
  /** Figures over time, for one worker. */
  | { kind: "curves"; figures: string[] }
  /** A tree of paths, by a figure that does not count what lies below. */
  | { kind: "tree"; figures: string[] }
  /** The work and the waiting of each group of PETs. */
  | { kind: "components" }
  | { kind: "none" };

export const STEP_PARTS = [
  "kernel_ns",
  "memcpy_ns",
  "memset_ns",
  "communication_ns",
  "runtime_ns",
  "dataloader_ns",
  "cpu_ns",
  "other_ns",
];
const OP_TIMES: Chart = { kind: "ranking", figures: ["device_self_ns", "host_self_ns"] };
export const BUSY = ["compute_ns", "non_compute_ns", "idle_ns"];

export const CHARTS = new Map<string, Chart>([
  ["steps", { kind: "steps", parts: STEP_PARTS }],
  ["step_means", { kind: "stack", parts: STEP_PARTS }],
  ["step_operators", OP_TIMES],
  ["step_collectives", { kind: "ranking", figures: ["exposed_ns", "hidden_ns"] }],
  ["class_kernels", { kind: "ranking", label: ["name"] }],
  ["class_throughput", { kind: "ranking", figures: ["roofline_pct", "tflops"] }],
  ["serving", { kind: "none" }],
  ["serving_phases", { kind: "ranking", figures: ["total_ns", "p50_ns", "p99_ns"], label: ["phase"] }],
  ["serving_batches", { kind: "ranking", figures: ["p50_ns", "p99_ns", "total_ns"], label: ["phase", "up_to"] }],
  ["serving_steps", { kind: "steps", parts: ["total_ns", "gap_ns"] }],
  ["operators", OP_TIMES],
  ["shapes", OP_TIMES],
  ["operator_stacks", OP_TIMES],
  ["labels", { kind: "ranking", figures: ["device_total_ns", "host_total_ns"] }],
  ["throughput", { kind: "ranking", label: ["name", "shapes"] }],
  ["kernel_details", { kind: "ranking", label: ["op", "name"] }],
  ["kernel_sequences", { kind: "ranking", label: ["name"] }],
  ["tensor_cores", { kind: "ranking", figures: ["tensor_core_ns", "missed_ns"] }],
  ["gpu", { kind: "stack", parts: BUSY }],
  ["devices", { kind: "stack", parts: BUSY }],
  ["gpu_summary", { kind: "ranking", figures: ["utilization_pct"], label: ["device", "name"] }],
  ["idle", { kind: "stack", parts: ["busy_ns", "host_wait_ns", "kernel_wait_ns", "other_ns"] }],
  ["queue_curve", { kind: "curves", figures: ["max_length"] }],
  ["copy_curve", { kind: "curves", figures: ["max_gbps"] }],
  ["modules", { kind: "ranking", figures: ["device_total_ns", "host_total_ns"] }],
  ["scopes", { kind: "tree", figures: ["self_ns"] }],
  ["memory_curve", { kind: "curves", figures: ["allocated_bytes", "reserved_bytes"] }],
  ["memory_at_peak", { kind: "tree", figures: ["live_bytes"] }],
  ["segments", { kind: "ranking", figures: ["stranded_bytes", "size_bytes"], label: ["id", "held_by"] }],
  ["last_calls", { kind: "none" }],
  ["distributed", { kind: "steps", parts: ["compute_ns", "overlap_ns", "communication_ns", "other_ns"] }],
  ["waits", { kind: "steps", parts: ["transfer_ns", "wait_ns", "unmatched_ns"] }],
  [
    "transfers",
    { kind: "stack", parts: ["transfer_ns", "wait_ns"], label: ["type", "process_group", "message_bytes"] },
  ],
  ["stragglers", { kind: "stack", parts: ["caused_ns"], label: [] }],
  [
    "critical_steps",
    { kind: "steps", parts: ["compute_ns", "copy_ns", "communication_ns", "launch_delay_ns", "host_ns", "gap_ns"] },
  ],
  ["slack", { kind: "ranking", figures: ["critical_ns", "own_ns"], label: ["name"] }],
  ["components", { kind: "components" }],
  ["balance", { kind: "ranking", figures: ["max_ns"], label: ["path"] }],
  ["regions", { kind: "tree", figures: ["self_ns"] }],
  ["stacks", { kind: "tree", figures: ["self"] }],
  ["spans", { kind: "ranking", figures: ["self_ns"] }],
  ["span_details", { kind: "ranking", figures: ["self_ns"], label: ["name", "detail"] }],
  ["long_tasks", { kind: "ranking", figures: ["total_ns"], label: ["function", "span"] }],
  ["compilations", { kind: "stack", parts: ["frontend_ns", "backend_ns"] }],
  ["include_chains", { kind: "tree", figures: ["self_ns"] }],
  ["build", { kind: "none" }],
  ["build_steps", { kind: "ranking", figures: ["weighted_ns", "alone_ns", "total_ns"] }],
  ["build_curve", { kind: "curves", figures: ["mean_jobs"] }],
  ...["headers", "templates", "template_families", "compiled_functions"].map((name): [string, Chart] => [
    name,
    { kind: "ranking", figures: ["total_ns", "self_ns"] },
  ]),
  ["functions", { kind: "ranking", figures: ["self"] }],
  ["hot_path", { kind: "ranking", figures: ["total"], label: ["name"] }],
  ...["workers", "notices", "findings", "profiles", "runs", "metrics", "comparisons", "causes"].map(
    (name): [string, Chart] => [name, { kind: "none" }],
  ),
]);

export interface Topic {
  id: string;
  name: string;
  /** Each table, and what its tab is called. A view of the topic's own, from subjects/subjects.tsx, comes first. */
  tabs: Record<string, string>;
}

export const TOPICS: Topic[] = [
  {
    id: "serving",
    name: "Serving",
    tabs: {
      serving_phases: "By phase",
      serving_batches: "By batch size",
      serving_steps: "By step",
      serving: "Rates and gaps",
    },
  },
  {
    id: "operators",
    name: "Operators",
    tabs: {
      operators: "By name",
      step_operators: "In a step",
      shapes: "By shape",
      operator_stacks: "By call stack",
      labels: "Labels",
      throughput: "Throughput",
      utilisation: "Utilisation",
      hlo_ops: "HLO ops",
      hlo_categories: "HLO categories",
      step_categories: "HLO categories in a step",
    },
  },
  {
    id: "kernels",
    name: "Kernels",
    tabs: {
      kernels: "By name",
      step_kernels: "In a step",
      kernel_classes: "By class",
      kernel_details: "By operator",
      kernel_types: "By type",
      tensor_cores: "Tensor cores",
      kernel_sequences: "Sequences",
      launches: "Launches",
    },
  },
  {
    id: "devices",
    name: "Devices",
    tabs: {
      gpu: "Busy and idle",
      step_gpu: "In a step",
      devices: "Each device",
      gpu_summary: "Utilization",
      idle: "Why idle",
      queue_curve: "Queue length",
      queues: "Queues",
      copies: "Copies",
      copy_curve: "Copy bandwidth",
    },
  },
  { id: "modules", name: "Modules", tabs: { modules: "Modules", scopes: "Scopes" } },
  {
    id: "memory",
    name: "Memory",
    tabs: {
      memory_curve: "Over time",
      memory: "Peaks",
      memory_at_peak: "Live at the peak",
      operator_memory: "By operator",
      segments: "Segments",
    },
  },
  { id: "hang", name: "Last calls", tabs: { last_calls: "By rank" } },
  {
    id: "distributed",
    name: "Distributed",
    tabs: {
      distributed: "Overlap",
      waits: "Wait and transfer",
      stragglers: "Stragglers",
      collectives: "Collectives",
      step_collectives: "Collectives in a step",
      transfers: "Bandwidth",
    },
  },
  {
    id: "critical",
    name: "Critical path",
    tabs: { critical_steps: "By step", critical_path: "By name", slack: "Slack" },
  },
  {
    id: "build",
    name: "Build",
    tabs: {
      headers: "Headers",
      include_chains: "Include chains",
      template_families: "Template families",
      templates: "Templates",
      compiled_functions: "Functions",
      compilations: "Files",
      build_steps: "Steps",
      build_curve: "Parallelism",
      build: "Length",
    },
  },
  { id: "tasks", name: "Long tasks", tabs: { long_tasks: "Long tasks" } },
  { id: "spans", name: "Spans", tabs: { spans: "By name", span_details: "By argument", regions: "By call path" } },
  {
    id: "functions",
    name: "Functions",
    tabs: {
      functions: "Functions",
      lines: "Lines",
      call_edges: "Calls",
      library_calls: "Library calls",
      hot_path: "Hot path",
      threads: "Threads",
    },
  },
];
