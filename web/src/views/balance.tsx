// Load balance: a column for each worker, stacked by the regions inside the current one.
import { useMemo, useRef } from "preact/hooks";
import { Columns } from "../charts/columns";
import type { Series } from "../charts/columns_draw";
import { zoomIn } from "../charts/stacks";
import type { Table } from "../data/table";
import { duration } from "../format";
import { adjust, select } from "../route";
import { useArrangement } from "../ui/arrangement";
import { download, startDrawing } from "../ui/canvas";
import { fitNames, measurer } from "../ui/fit";
import { ArrangedGrid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card, CutBanner, Legend, Tabs, Toggle } from "../ui/parts";
import { Steady } from "../ui/steady";
import { type Theme, useTheme } from "../ui/theme";
import { Regions, type RegionSeries } from "./balance_data";
import type { ViewProps } from "./context";
import { TableView } from "./table_view";

/** Regions of these kinds get a chart of their own, across all paths. */
const KINDS = [
  { id: "mpi", name: "MPI", pattern: /^MPI_/i },
  { id: "io", name: "NetCDF and I/O", pattern: /netcdf|^p?nc_|^nf(90|mpi)?_|(^|[^a-z])(p?io|read|write)([^a-z]|$)/i },
];
const TABLES = Object.entries({
  components: "Components",
  balance: "Timing summary",
  stages: "Stages",
  memory: "Memory",
});

/** The chart, with its title above and its legend below. */
function saveImage(chart: HTMLCanvasElement, title: string, series: Series[], theme: Theme) {
  const [margin, line, columnWidth] = [20, 18, 260];
  const { clientWidth: width, clientHeight: height } = chart;
  const across = Math.max(1, Math.floor(width / columnWidth));
  const image = document.createElement("canvas");
  const pen = startDrawing(
    image,
    { width: width + 2 * margin, height: height + 4 * margin + Math.ceil(series.length / across) * line },
    theme,
  );
  if (!pen) return;
  pen.drawImage(chart, margin, 2 * margin, width, height);
  const names = fitNames(
    series.map(({ name }) => name),
    columnWidth - 24,
    measurer(11),
  );
  series.forEach(({ colour }, i) => {
    const [x, y] = [margin + (i % across) * columnWidth, height + 3 * margin + Math.floor(i / across) * line];
    pen.fillStyle = colour;
    pen.fillRect(x, y - 5, 10, 10);
    pen.fillStyle = theme.text;
    pen.fillText(names[i], x + 16, y);
  });
  pen.font = `600 13px ${theme.font}`;
  pen.fillText(title, margin, margin + 4, width);
  image.toBlob((png) => download("load-balance.png", png));
}

interface ChartProps extends ViewProps {
  regions: Regions;
  series: RegionSeries[];
  title: preact.ComponentChildren;
  /** For the saved image. */
  caption: string;
  filter?: string;
}

function BalanceChart({ regions, series, title, caption, filter, run, route }: ChartProps) {
  const theme = useTheme();
  const canvas = useRef<HTMLCanvasElement>(null);
  const hidden = route.all("hide");
  const noun = run.workers.text("format", 0).toLowerCase().includes("esmf") ? "PET" : "Worker";
  const stacks = useMemo(
    () => ({
      labels: regions.workers,
      series: series.filter(({ name }) => !hidden.includes(name)),
      format: duration,
      noun,
    }),
    [series, hidden.join("\n")],
  );
  const flag = (key: string, label: string) => (
    <Toggle label={label} on={Boolean(route.get(key))} onChange={(on) => adjust({ [key]: on })} />
  );
  const descend = (into: number | undefined) => {
    if (into) select({ at: regions.table.pathNames(into), hide: undefined, filter: undefined });
  };
  const intoOf = (picked: Series | undefined) => series.find((each) => each === picked)?.into;
  const deeper = series.filter(({ into }) => into);
  return (
    <Card
      title={title}
      tools={
        <>
          {flag("log", "Log axis")}
          {flag("swap", "Swap axes")}
          {flag("large", "Large")}
          <button
            onClick={() => {
              if (canvas.current) saveImage(canvas.current, `${run.listed.name}: ${caption}`, stacks.series, theme);
            }}
          >
            Save image
          </button>
        </>
      }
    >
      <Columns
        canvasRef={canvas}
        stacks={stacks}
        height={route.get("large") ? 720 : 360}
        logarithmic={Boolean(route.get("log"))}
        swapped={Boolean(route.get("swap"))}
        zoom={zoomIn(route.get("zoom"))}
        onZoom={(zoom) => select({ zoom: zoom?.join("_") })}
        onPick={(_, picked) => descend(intoOf(picked))}
        hint={(picked) => (intoOf(picked) ? `Click to look inside ${picked?.name ?? ""}` : undefined)}
      />
      <Legend items={series} hidden={hidden} onChange={(hide) => adjust({ hide })} />
      <div class="tools">
        <button onClick={() => adjust({ hide: undefined })}>Show all</button>
        <button onClick={() => adjust({ hide: series.map(({ name }) => name) })}>Show none</button>
        {deeper.length > 0 && (
          <select aria-label="Look inside" value="" onChange={(event) => descend(Number(event.currentTarget.value))}>
            <option value="">Look inside…</option>
            {deeper.map(({ name, into }) => (
              <option value={into}>{name}</option>
            ))}
          </select>
        )}
      </div>
      <p class="caption">
        Each column is the time of one {noun === "PET" ? noun : "worker"}, summed over its calls and threads.
        {filter && ` Only the regions with “${filter}”.`}
      </p>
    </Card>
  );
}

function Drill({ regions, balance, ...props }: ViewProps & { regions: Regions; balance: Table }) {
  const { route } = props;
  const path = route.all("at").length ? regions.find(route.all("at")) : route.get("root") ? 0 : regions.top();
  const names = regions.table.pathNames(path);
  const inside = useMemo(() => {
    const { parents } = balance.paths;
    const own = names.reduce(
      (above, name) => parents.findIndex((parent, id) => id > 0 && parent === above && balance.leafName(id) === name),
      0,
    );
    return balance.pick(balance.rows((row) => parents[balance.number("path", row)] === own));
  }, [balance, path]);
  const arrangement = useArrangement(inside);
  const { rows, filter } = arrangement;
  const series = useMemo(() => {
    const order = new Set(rows.map((row) => inside.leafName(inside.number("path", row))));
    return regions.inside(path, [...order], Boolean(filter));
  }, [regions, rows]);
  const crumbs = (
    <nav class="crumbs" aria-label="Regions">
      {["All", ...names].map((name, depth) =>
        depth < names.length ? (
          <a href={route.with({ at: names.slice(0, depth), root: !depth, hide: undefined })}>{name}</a>
        ) : (
          <span>{name}</span>
        ),
      )}
    </nav>
  );
  return (
    <>
      <Steady arrangement={arrangement} of={route.get("large")}>
        <BalanceChart
          {...props}
          regions={regions}
          series={series}
          title={crumbs}
          caption={names.join(" › ") || "all regions"}
          filter={filter}
        />
      </Steady>
      <ArrangedGrid arrangement={arrangement} title="The regions inside it" mostRows={10} />
    </>
  );
}

function KindChart({ kind, ...props }: ViewProps & { regions: Regions; kind: (typeof KINDS)[number] }) {
  const series = useMemo(() => props.regions.named(kind.pattern), [props.regions, kind]);
  return <BalanceChart {...props} series={series} title={`${kind.name}: self time by name`} caption={kind.name} />;
}

export function Balance(props: ViewProps) {
  const { run, route } = props;
  const loaded = useLoaded(async () => {
    const regions = run.listing("regions")?.hasRows
      ? new Regions(await run.rows("regions"), run.workerNames)
      : undefined;
    const kinds = KINDS.filter(({ pattern }) =>
      regions?.table.paths.names.some((name) => pattern.test(regions.table.texts[name])),
    );
    return { regions, kinds, balance: await run.rows("balance") };
  }, [run]);
  return (
    <Await loaded={loaded}>
      {({ regions, kinds, balance }) => {
        const tables = TABLES.filter(([id]) => run.has(id)).map(([id, name]) => ({ id, name }));
        const tabs = [...(regions ? [{ id: "chart", name: "By region" }] : []), ...tables, ...kinds].map(
          ({ id, name }) => ({ id, name, href: route.to("balance", { tab: id, filter: route.get("filter") }) }),
        );
        const { id } = tabs.find((tab) => tab.id === route.get("tab")) ?? tabs[0];
        const kind = kinds.find((each) => each.id === id);
        return (
          <>
            <Tabs tabs={tabs} current={id} />
            {regions && (kind || id === "chart") && <CutBanner cut={regions.table.about.cut || balance.about.cut} />}
            {regions && kind ? (
              <KindChart {...props} regions={regions} kind={kind} />
            ) : regions && id === "chart" ? (
              <Drill {...props} regions={regions} balance={balance} />
            ) : (
              <TableView {...props} name={id} />
            )}
          </>
        );
      }}
    </Await>
  );
}
