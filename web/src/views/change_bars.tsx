// The largest changes between two sides, as bars beside their noise.
import { counted, type Format, greatest, shortName, signed } from "../format";
import "../style/comparisons.css";
import { Legend } from "../ui/parts";
import { GREW, NEUTRAL, SHRANK } from "../ui/theme";
import { hideTip, showTip } from "../ui/tip";

const MOST_EACH_WAY = 8;
/** A change of less than this much of the largest has no bar to speak of. */
const LEAST_SHOWN = 0.02;

export interface Change {
  name: string;
  /** What its time is spent on, where the changes differ in that. */
  kind?: string;
  before: number;
  after: number;
  change: number;
  /** NaN if it cannot be judged. */
  noise: number;
  /** With the baseline's spread on both sides. Stalls widen `noise`, but not this. */
  baselineNoise?: number;
}

const isInSomeSteps = ({ change, noise, baselineNoise = NaN }: Change) => change <= noise && change > baselineNoise;
export const isNoise = (each: Change): boolean => Math.abs(each.change) <= each.noise && !isInSomeSteps(each);

interface Props {
  changes: Change[];
  format: Format;
  /** Of a difference, if that has another unit. */
  formatChange?: Format;
  sides?: [string, string];
}

/** Growth to the right and savings to the left, so that colour is not the only sign. */
export function ChangeBars({ changes, format, formatChange = format, sides = ["Before", "After"] }: Props) {
  const falling = changes.filter(({ change }) => change).sort((a, b) => b.change - a.change);
  const least = greatest(falling.map(({ change }) => Math.abs(change))) * LEAST_SHOWN;
  const shown = [
    ...falling.filter(({ change }) => change >= least).slice(0, MOST_EACH_WAY),
    ...falling.filter(({ change }) => change <= -least).slice(-MOST_EACH_WAY),
  ];
  if (shown.length && -shown[shown.length - 1].change > shown[0].change) shown.reverse(); // the largest leads
  const [right, left] = [1, -1].map((sign) =>
    greatest(
      shown.map(({ change }) => sign * change),
      0,
    ),
  );
  const percent = (value: number) => `${(value / (left + right)) * 100}%`;
  if (!shown.length) return <p class="muted">Nothing changed.</p>;
  return (
    <>
      <div class="bars changes" onPointerLeave={hideTip}>
        {shown.map((each) => {
          const { name, kind, before, after, change, noise } = each;
          const rows: [string, string][] = [
            [sides[0], format(before)],
            [sides[1], format(after)],
            ["Noise", Number.isNaN(noise) ? "cannot be judged" : formatChange(noise)],
          ];
          const remark = [kind, isInSomeSteps(each) && "in some steps"].filter(Boolean).join(", ");
          const tell = (event: MouseEvent) => showTip(event, { title: name, rows, hint: remark });
          return (
            <div onPointerMove={tell} onClick={tell}>
              <span class="label">
                <span>{shortName(name)}</span>
                {remark && <small class="muted">{remark}</small>}
              </span>
              <span class="track signed" style={{ "--zero": percent(left) }}>
                <i
                  style={{
                    marginLeft: percent(left + Math.min(change, 0)),
                    width: percent(Math.abs(change)),
                    background: isNoise(each) ? NEUTRAL : change > 0 ? GREW : SHRANK,
                  }}
                />
              </span>
              <span class="figure">{signed(formatChange(change), change)}</span>
            </div>
          );
        })}
      </div>
      <div class="tools comparing">
        <Legend
          items={[
            { name: "Grew", colour: GREW },
            { name: "Shrank", colour: SHRANK },
            ...(shown.some(isNoise) ? [{ name: "Within its noise", colour: NEUTRAL }] : []),
          ]}
        />
        {shown.length < falling.length && (
          <span class="muted small">
            The largest {shown.length} of {counted(falling.length, "change")}
          </span>
        )}
      </div>
    </>
  );
}
