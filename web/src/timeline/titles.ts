// What a worker's strips are called, and in which order they stand.
import type { Layout, Level, Strip } from "../data/scene";

export interface Titled {
  strip: Strip;
  title: string;
  /** How many of its lanes the compact view needs. */
  compactLanes: number;
}

const isNumber = (text: string) => /^\d+$/.test(text);
const threadKey = ({ pid, tid }: Strip) => `${pid} ${tid}`;

function processTitle({ pid, process, isDevice }: Strip): string {
  // PyTorch gives a device the name of the program, and its number for a process id.
  if (isDevice && isNumber(pid) && !/gpu|tpu|device/i.test(process)) return `GPU ${pid}`;
  return process || (isNumber(pid) ? `process ${pid}` : pid);
}

function threadTitle({ tid, thread, isDevice }: Strip): string {
  return thread.trim() || (isNumber(tid) ? `${isDevice ? "stream" : "thread"} ${tid}` : tid);
}

function titleOf(strip: Strip, namesProcess: boolean): string {
  if (strip.kind === "path") return "Critical path";
  const [process, thread] = [processTitle(strip), threadTitle(strip)];
  const parts = strip.kind === "async" ? [process] : [namesProcess || strip.isDevice ? process : "", thread];
  const kind = { spans: "", async: "async", markers: "markers", samples: "sampled stacks" }[strip.kind];
  return [...parts, kind].filter(Boolean).join(" · ") || "thread";
}

/** By strip: a device's streams, whose kernels may lie under labels, and the top of threads that call other workers. */
function compactLanes(threads: Strip[], calls: Level[]): Map<number, number> {
  const lanes = new Map(calls.map(({ strip }) => [strip, 1]));
  for (const { isDevice, index } of threads) if (isDevice) lanes.set(index, 3);
  return lanes;
}

/**
 * The path leads, and then the processes that were sampled. A thread's samples and markers follow its spans, a
 * process's async spans follow its threads, and markers of no such thread come last.
 */
export function arrange({ strips, calls }: Layout, isPet: boolean): Titled[] {
  const drawn = strips.filter((strip) => strip.laneCount);
  const threads = drawn.filter(({ kind }) => kind === "spans");
  const byKey = new Map(threads.map((strip) => [threadKey(strip), strip]));
  const lastOfProcess = new Map(threads.map((strip) => [strip.pid, strip]));
  const sampled = new Set(drawn.flatMap(({ kind, pid }) => (kind === "samples" ? [pid] : [])));
  const devices = new Set(threads.flatMap(({ pid, isDevice }) => (isDevice ? [pid] : [])));
  const hosts = drawn.filter(({ kind, pid }) => kind !== "path" && !devices.has(pid) && isNumber(pid));
  const namesProcess = new Set(hosts.map(({ pid }) => pid)).size > 1;
  const compact = compactLanes(threads, calls);
  return drawn
    .map((strip) => {
      const owner = strip.kind === "async" ? lastOfProcess.get(strip.pid) : byKey.get(threadKey(strip));
      const group = strip.kind === "markers" && !owner ? 3 : sampled.has(strip.pid) ? 1 : 2;
      const named = { ...strip, process: strip.process || (lastOfProcess.get(strip.pid)?.process ?? "") };
      return {
        strip,
        title:
          isPet && strip.kind === "spans" && threads.length === 1
            ? "Regions"
            : titleOf(named, namesProcess || devices.has(strip.pid)),
        compactLanes:
          compact.get(strip.index) ?? Number(strip.kind === "path" || (!compact.size && strip.kind !== "markers")),
        place: [
          strip.kind === "path" ? 0 : group,
          (owner ?? strip).index,
          ["spans", "samples", "markers", "async"].indexOf(strip.kind),
        ],
      };
    })
    .sort(({ place: a }, { place: b }) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2]);
}
