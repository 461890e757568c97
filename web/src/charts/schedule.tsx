// Jobs over time, each a box in the first lane that is free. Arrow keys move between them, and Enter picks one.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { clamp, duration, greatest, least, ticks, tickText } from "../format";
import { fitted, pointIn, startDrawing } from "../ui/canvas";
import { useSize } from "../ui/hooks";
import { SPAN_INK, useTheme } from "../ui/theme";
import { hideTip, showTip, type Tip } from "../ui/tip";

export const [ORDINARY, MARKED] = ["#8fb8f0", "#f0a04b"];
const [AXIS, TALLEST_LANE, TALLEST] = [22, 26, 320];

export interface Job {
  name: string;
  start: number;
  length: number;
  isMarked: boolean;
}

/** Marked jobs that follow one another share the top lane. */
function lanesOf(jobs: Job[]): Job[][] {
  const ordered = [...jobs].sort((a, b) => a.start - b.start);
  const lanes = [ordered.filter(({ isMarked }) => isMarked)];
  const ends = [Infinity];
  for (const job of ordered.filter(({ isMarked }) => !isMarked)) {
    const free = ends.findIndex((end) => end <= job.start);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = job.start + job.length;
    (lanes[lane] ??= []).push(job);
  }
  return lanes.filter((lane) => lane.length);
}

interface Props<T> {
  jobs: T[];
  label: string;
  tipOf: (job: T) => Tip;
  onPick?: (job: T) => void;
}

export function Schedule<T extends Job>({ jobs, label, tipOf, onPick }: Props<T>) {
  const theme = useTheme();
  const [box, { width }] = useSize<HTMLDivElement>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [lit, setLit] = useState<[lane: number, place: number]>();
  const { lanes, from, length } = useMemo(() => {
    const start = least(jobs.map((job) => job.start));
    return {
      lanes: lanesOf(jobs) as T[][],
      from: start,
      length: greatest(jobs.map((job) => job.start + job.length)) - start || 1,
    };
  }, [jobs]);
  // The top lane stays readable, however many there are below it.
  const pitch = Math.min(TALLEST_LANE, (TALLEST - TALLEST_LANE) / (lanes.length - 1));
  const topOf = (lane: number) => lane && TALLEST_LANE + (lane - 1) * pitch;
  const height = Math.ceil(topOf(lanes.length)) + AXIS;
  const xOf = (time: number) => ((time - from) / length) * width;
  const boxOf = (job: Job, lane: number) => {
    const [wide, high] = [(job.length / length) * width, lane ? pitch : TALLEST_LANE];
    return [xOf(job.start), topOf(lane), Math.max(wide - (wide > 3 ? 1 : 0), 0.5), high - (high > 4 ? 1 : 0)] as const;
  };

  useLayoutEffect(() => {
    const pen = startDrawing(canvas.current, { width, height }, theme);
    if (!pen) return;
    for (const tick of ticks(from, from + length, width / 110)) {
      const text = tickText(duration, tick);
      pen.fillStyle = theme.line;
      pen.fillRect(Math.round(xOf(tick)), 0, 1, height - AXIS + 4);
      pen.fillStyle = theme.muted;
      const wide = pen.measureText(text).width;
      pen.fillText(text, clamp(xOf(tick) - wide / 2, 0, width - wide), height - 8);
    }
    lanes.forEach((inLane, lane) => {
      for (const job of inLane) {
        const [x, y, wide, high] = boxOf(job, lane);
        pen.fillStyle = job.isMarked ? MARKED : ORDINARY;
        pen.fillRect(x, y, wide, high);
        if (wide < 24 || high < 12) continue;
        pen.fillStyle = SPAN_INK;
        pen.fillText(fitted(pen, job.name, wide - 8), x + 4, y + high / 2);
      }
    });
  }, [lanes, width, theme]);

  const jobAt = (at: typeof lit) => at && lanes.at(at[0])?.at(at[1]);
  const hit = (event: MouseEvent): typeof lit => {
    const { x, y } = pointIn(event);
    const lane = y < TALLEST_LANE ? 0 : 1 + Math.floor((y - TALLEST_LANE) / pitch);
    const place =
      lanes.at(lane)?.findIndex((job) => xOf(job.start) <= x + 0.5 && x - 0.5 <= xOf(job.start + job.length)) ?? -1;
    return place < 0 ? undefined : [lane, place];
  };
  const light = (at: typeof lit, point: { clientX: number; clientY: number }) => {
    const job = jobAt(at);
    setLit(at);
    showTip(point, job && tipOf(job));
  };
  const pick = (at: typeof lit) => {
    const job = jobAt(at);
    if (job) onPick?.(job);
  };
  const onKey = (event: KeyboardEvent) => {
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (event.key === "Enter") pick(lit);
    if (!move) return;
    event.preventDefault();
    const lane = lit ? clamp(lit[0] + move[0], 0, lanes.length - 1) : 0;
    const time = jobAt(lit)?.start ?? from;
    const beside = lanes[lane].filter((job) => job.start + job.length <= time).length;
    const place = lit ? clamp(lane === lit[0] ? lit[1] + move[1] : beside, 0, lanes[lane].length - 1) : 0;
    const [x, y, , high] = boxOf(lanes[lane][place], lane);
    const { left, top } = (event.currentTarget as HTMLElement).getBoundingClientRect();
    light([lane, place], { clientX: left + x, clientY: top + y + high });
  };

  const job = jobAt(lit);
  const mark = lit && job && boxOf(job, lit[0]).map((pixels) => `${pixels}px`);
  return (
    <div ref={box} class="plot" style={{ minHeight: `${height}px` }}>
      <canvas
        ref={canvas}
        role="img"
        tabIndex={0}
        class={job && onPick ? "clickable" : ""}
        aria-label={`${label}. Arrow keys read them.`}
        onPointerMove={(event) => light(hit(event), event)}
        onPointerLeave={() => {
          setLit(undefined);
          hideTip();
        }}
        onClick={(event) => pick(hit(event))}
        onKeyDown={onKey}
      />
      {mark && <div class="mark outlined" style={{ left: mark[0], top: mark[1], width: mark[2], height: mark[3] }} />}
    </div>
  );
}
