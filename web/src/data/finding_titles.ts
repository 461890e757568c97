// What the terminal calls each kind of finding, as in src/analyze/findings/kinds.h. Findings name each other so.
import { heading } from "../format";

/** Those that are not the kind's own words. */
const TITLES = new Map([
  ["allocation", "Allocation and copying"],
  ["communication", "Exposed communication"],
  ["data_loader", "Slow data loader"],
  ["exposed_copy", "Exposed copies"],
  ["gpu_idle", "Idle device"],
  ["host_sync", "Host syncs"],
  ["library_call", "Costly call"],
  ["lock_wait", "Lock contention"],
  ["long_task", "Long tasks"],
  ["memory_full", "Memory nearly full"],
  ["pageable_copy", "Pageable copies"],
  ["ramp", "Uneven split"],
  ["startup", "Start-up"],
]);

export const findingTitle = (kind: string): string => TITLES.get(kind) ?? heading(kind);
