// The topics that have a view of their own. It is their first tab, before those of their tables.
import type { ComponentChildren } from "preact";
import type { Run } from "../../data/run";
import type { ViewProps } from "../context";
import type { Topic } from "../topics";
import { Build, BUILD_TABLES } from "./build";
import { CLASS_TABLES, Classes } from "./classes";
import { Hang, HANG_TABLES } from "./hang";
import { Memory, MEMORY_TABLES } from "./memory";
import { Overlap, OVERLAP_TABLES } from "./overlap";
import { Serving, SERVING_TABLES } from "./serving";
import { type CardProps, type Wanted, WithTables } from "./tables";

export interface Subject {
  /** What its tab is called. */
  name: string;
  /** The run must have one of these tables. */
  needs: string[];
  wanted: Wanted;
  Body: (props: CardProps) => ComponentChildren;
}

/** By the topic's id. */
const SUBJECTS: Partial<Record<string, Subject>> = {
  serving: { name: "Summary", needs: ["serving"], wanted: SERVING_TABLES, Body: Serving },
  kernels: { name: "Summary", needs: ["kernel_classes"], wanted: CLASS_TABLES, Body: Classes },
  memory: { name: "Summary", needs: ["memory"], wanted: MEMORY_TABLES, Body: Memory },
  hang: { name: "Who waits for whom", needs: ["last_calls"], wanted: HANG_TABLES, Body: Hang },
  distributed: { name: "Summary", needs: ["step_collectives"], wanted: OVERLAP_TABLES, Body: Overlap },
  build: { name: "Summary", needs: ["build", "compilations"], wanted: BUILD_TABLES, Body: Build },
};

export function subjectOf({ id }: Topic, run: Run): Subject | undefined {
  return run.has(...(SUBJECTS[id]?.needs ?? [])) ? SUBJECTS[id] : undefined;
}

export function SubjectView({ subject: { wanted, Body }, ...props }: ViewProps & { subject: Subject }) {
  return (
    <WithTables {...props} wanted={wanted}>
      {(loaded) => <Body {...loaded} />}
    </WithTables>
  );
}
