// A build: what its log and its compiler's traces tell, whichever of them it has.
import { Tiles } from "../../ui/parts";
import { COMPILER_TABLES, compilerTiles, Costly, Files } from "./build_compiler";
import { Chain, CostlySteps, JobsOverTime, LOG_TABLES, logTiles, Parallelism } from "./build_log";
import type { CardProps, Wanted } from "./tables";
import type { Tile } from "./wording";

export const BUILD_TABLES: Wanted = { tables: COMPILER_TABLES, each: [...LOG_TABLES, "compilations"] };

export const buildTiles = (props: CardProps): Tile[] => [...logTiles(props), ...compilerTiles(props)];

export function BuildCards({ isBrief = false, ...props }: CardProps & { isBrief?: boolean }) {
  return (
    <>
      <JobsOverTime {...props} isBrief={isBrief} />
      <div class="cards">
        {!isBrief && <Chain {...props} />}
        <CostlySteps {...props} />
      </div>
      <Files {...props} isBrief={isBrief} />
      <div class="cards">
        <Costly {...props} name="headers" isBrief={isBrief} />
        <Costly {...props} name="template_families" isBrief={isBrief} />
        <Costly {...props} name="compiled_functions" isBrief={isBrief} />
      </div>
    </>
  );
}

export function Build(props: CardProps) {
  return (
    <>
      <Tiles tiles={buildTiles(props)} />
      <BuildCards {...props} />
      <Parallelism {...props} />
    </>
  );
}
