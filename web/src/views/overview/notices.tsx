// What reading met, the worst first.
import type { Table } from "../../data/table";
import { counted, heading } from "../../format";
import { Card } from "../../ui/parts";
import { tableAddress, type ViewProps } from "../context";

const MOST_NOTICES = 8;

export function Notices({ notices, route }: ViewProps & { notices: Table }) {
  const severity = (row: number) => ["loss", "repair", "note"].indexOf(notices.text("severity", row));
  const rows = notices.rows().sort((a, b) => severity(a) - severity(b));
  return (
    <Card
      title="Notices"
      about="What reading dropped, repaired or passed over."
      tools={<a href={tableAddress(route, "notices")}>All</a>}
    >
      <ul class="notices">
        {rows.slice(0, MOST_NOTICES).map((row) => (
          <li>
            <span class={`chip ${notices.text("severity", row)}`}>{notices.text("severity", row)}</span>
            <span>
              {notices.text("message", row) || heading(notices.text("kind", row))}{" "}
              <span class="muted">
                {[notices.text("file", row), counted(notices.number("count", row), "time")].filter(Boolean).join(" · ")}
              </span>
            </span>
          </li>
        ))}
      </ul>
    </Card>
  );
}
