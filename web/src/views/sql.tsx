// SQL over the run, which the server answers.
import { useEffect, useState } from "preact/hooks";
import { query } from "../data/query";
import type { Run } from "../data/run";
import { adjust } from "../route";
import { Grid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card } from "../ui/parts";
import type { ViewProps } from "./context";

function exampleFor(run: Run): string {
  if (!run.has("spans") || !run.drawn.length)
    return `SELECT * FROM ${run.has("functions") ? "functions" : "workers"} LIMIT 100`;
  return "SELECT name, count(*) AS calls, sum(self_ns) AS self_ns\nFROM events\nGROUP BY name\nORDER BY 3 DESC\nLIMIT 100";
}

export function Sql({ run, route }: ViewProps) {
  const [text, setText] = useState(route.get("sql") || exampleFor(run));
  // Only the reader starts a query: not a link, and not a run that grows.
  const [asked, setAsked] = useState<{ sql: string }>();
  useEffect(() => setText((typed) => route.get("sql") || typed), [route.get("sql")]);
  const result = useLoaded(async () => asked && query(run, asked.sql), [asked]);
  const ask = () => {
    adjust({ sql: text, sort: undefined, filter: undefined });
    setAsked({ sql: text });
  };
  const isRunning = Boolean(asked) && result.pending;
  return (
    <>
      <Card title="SQL" about="SQLite, over this run's tables and its raw `events`, `samples` and `counters`.">
        <textarea
          aria-label="Query"
          spellcheck={false}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !isRunning) ask();
          }}
        />
        <div class="tools">
          <button class="primary" disabled={isRunning} onClick={ask}>
            {isRunning ? "Running…" : "Run query"}
          </button>
          <span class="muted small">
            or <kbd>Ctrl</kbd> <kbd>Enter</kbd>
          </span>
        </div>
      </Card>
      {asked && (
        <Await loaded={result}>
          {({ table, isCut }) => (
            <>
              {isCut && (
                <p class="banner">
                  There are more rows than the page takes. <code>tracelode query</code> gives them all.
                </p>
              )}
              <Grid table={table} />
            </>
          )}
        </Await>
      )}
    </>
  );
}
