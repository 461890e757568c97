// A few named lines, each with a bar and its figures beside it.
import { greatest } from "../format";
import "../style/figure_table.css";
import { fitNames, measurer } from "../ui/fit";
import { useSize } from "../ui/hooks";

/** As in the style sheet: the width up to which names go above their bars, their share of more, and a part's indent. */
const [NARROW, NAME_SHARE, INDENT] = [560, 0.42, 14];

export interface Line {
  label: string;
  /** All of the label, if that is shortened. */
  title?: string;
  /** Goes under the label. */
  note?: string;
  href?: string;
  /** The parts of its bar. */
  bar: [length: number, colour: string][];
  /** One for each head. */
  figures: string[];
  /** It is a part of the line above. */
  isPart?: boolean;
}

interface Props {
  /** What the figures are. A column without any is left out. */
  heads: string[];
  lines: Line[];
  /** The length of a full bar, if that is not the longest one's. */
  full?: number;
}

export function FigureTable({ heads, lines, full }: Props) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const room = width ? width * (width > NARROW ? NAME_SHARE : 1) - INDENT : Infinity;
  const names = fitNames(
    lines.map(({ label }) => label),
    room,
    measurer(13),
  );
  const lengths = lines.map(({ bar }) => bar.reduce((sum, [length]) => sum + (length || 0), 0));
  const longest = greatest(lengths, full ?? 0) || 1;
  const columns = [...heads.keys()].filter((i) => lines.some(({ figures }) => figures[i]));
  return (
    <div ref={box} class="figures">
      <table class={columns.length > 4 ? "crowded" : ""} style={{ "--figures": Math.max(columns.length, 1) }}>
        <thead>
          <tr>
            <td class="name" />
            <td />
            {columns.map((i) => (
              <th scope="col">{heads[i]}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {lines.map(({ label, title = label, note, href, bar, figures, isPart }, place) => (
            <tr class={isPart ? "part" : ""}>
              <th scope="row" class="name">
                {href ? (
                  <a href={href} title={title}>
                    {names[place]}
                  </a>
                ) : (
                  <span title={title}>{names[place]}</span>
                )}
                {note && <small title={note}>{note}</small>}
              </th>
              <td class="bar">
                {bar.map(
                  ([length, background]) =>
                    length > 0 && <i style={{ width: `${(length / longest) * 100}%`, background }} />,
                )}
              </td>
              {columns.map((i) => (
                <td class="figure">{figures[i]}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
