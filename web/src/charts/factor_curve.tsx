// The length of a step over a factor from 0 to 2, with a mark where the slider stands.
import { duration, greatest, ticks, tickText } from "../format";
import { useSize } from "../ui/hooks";

type Point = [factor: number, stepNs: number];

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [220, 56, 10, 12, 24];

/** A slider with these margins lines up with the axis. */
export const AXIS_MARGINS = `0 ${RIGHT - 8}px 0 ${LEFT - 8}px`;

export function FactorCurve({ points, mark, measuredNs }: { points: Point[]; mark?: Point; measuredNs: number }) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const highest = greatest([measuredNs, mark?.[1] ?? 0, ...points.map(([, ns]) => ns)], 1) * 1.05;
  const x = (factor: number) => LEFT + (factor / 2) * Math.max(width - LEFT - RIGHT, 0);
  const y = (ns: number) => HEIGHT - BOTTOM - (ns / highest) * (HEIGHT - TOP - BOTTOM);
  return (
    <div ref={box} class="factor-curve">
      <svg width={width} height={HEIGHT} role="img" aria-label="The length of a step for each factor">
        {ticks(0, highest, 6).map((ns) => (
          <g>
            <line x1={x(0)} x2={x(2)} y1={y(ns)} y2={y(ns)} />
            <text x={LEFT - 8} y={y(ns) + 4} text-anchor="end">
              {tickText(duration, ns)}
            </text>
          </g>
        ))}
        {[0, 0.5, 1, 1.5, 2].map((factor) => (
          <text x={x(factor)} y={HEIGHT - 6} text-anchor="middle">
            {factor}×
          </text>
        ))}
        <line class="measured" x1={x(0)} x2={x(2)} y1={y(measuredNs)} y2={y(measuredNs)} />
        <text x={x(0) + 4} y={y(measuredNs) - 5}>
          as measured
        </text>
        <polyline points={points.map(([factor, ns]) => `${x(factor)},${y(ns)}`).join(" ")} />
        {points.map(([factor, ns]) => (
          <circle cx={x(factor)} cy={y(ns)} r="2.5" />
        ))}
        {mark && <circle class="mark" cx={x(mark[0])} cy={y(mark[1])} r="6" />}
      </svg>
    </div>
  );
}
