// SQL over the run, which the server answers.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { query, type Result } from "../data/query";
import type { Run } from "../data/run";
import { adjust } from "../route";
import { Grid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card } from "../ui/parts";
import type { ViewProps } from "./context";

interface Asked {
  runId: string;
  sql: string;
  canceller: AbortController;
  /** It has no value if the query was cancelled. */
  result: Promise<Result | undefined>;
}

// These outlast the view, so a query goes on while the reader looks at something else.
let typed: string | undefined;
let latest: Asked | undefined;

function exampleFor(run: Run): string {
  if (!run.has("spans") || !run.drawn.length)
    return `SELECT * FROM ${run.has("functions") ? "functions" : "workers"} LIMIT 100`;
  return "SELECT name, count(*) AS calls, sum(self_ns) AS self_ns\nFROM events\nGROUP BY name\nORDER BY 3 DESC\nLIMIT 100";
}

function start(run: Run, sql: string): Asked {
  latest?.canceller.abort();
  const canceller = new AbortController();
  const result = query(run, sql, canceller.signal).catch((error: unknown) => {
    if (canceller.signal.aborted) return undefined;
    throw error;
  });
  return (latest = { runId: run.listed.id, sql, canceller, result });
}

export function Sql({ run, route }: ViewProps) {
  const text = route.get("sql") || (typed ?? exampleFor(run));
  useLayoutEffect(() => {
    if (route.get("sql")) typed = text;
    else if (typed) adjust({ sql: typed });
  }, [route]);
  // Only the reader starts a query: not a link, and not a run that grows.
  const [asked, setAsked] = useState(latest?.runId === run.listed.id ? latest : undefined);
  const result = useLoaded(async () => asked?.result, [asked]);
  const isRunning = Boolean(asked) && result.pending;
  const editor = useRef<HTMLTextAreaElement>(null);
  const ask = () => {
    adjust({ sql: text, sort: undefined, filter: undefined });
    setAsked(start(run, text));
  };
  const cancel = () => {
    asked?.canceller.abort();
    editor.current?.focus();
  };
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key === "Escape") cancel();
    };
    if (isRunning) addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [asked, isRunning]);
  return (
    <>
      <Card title="SQL" about="SQLite, over this run's tables and its raw `events`, `samples` and `counters`.">
        <textarea
          ref={editor}
          aria-label="Query"
          spellcheck={false}
          value={text}
          onInput={(event) => adjust({ sql: (typed = event.currentTarget.value) })}
          onKeyDown={(event) => {
            if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !isRunning) ask();
          }}
        />
        <div class="tools">
          <button class="primary" disabled={isRunning} onClick={ask}>
            {isRunning ? "Running…" : "Run query"}
          </button>
          {isRunning && <button onClick={cancel}>Cancel</button>}
          <span class="muted small">
            or{" "}
            {isRunning ? (
              <kbd>Esc</kbd>
            ) : (
              <>
                <kbd>Ctrl</kbd> <kbd>Enter</kbd>
              </>
            )}
          </span>
        </div>
      </Card>
      {asked && !isRunning && !result.value && result.error === undefined && (
        <p class="banner" role="status">
          The query was cancelled.
        </p>
      )}
      {asked && (
        <Await loaded={isRunning ? { pending: true } : result}>
          {({ table, isCut }) => (
            <>
              {isCut && (
                <p class="banner">
                  There are more rows than the page takes. <code>tracelode query</code> gives them all.
                </p>
              )}
              <Grid table={table} title={asked.sql === text ? undefined : "The result of an earlier query"} />
            </>
          )}
        </Await>
      )}
    </>
  );
}
