// Takes the pictures of the README and the walk-throughs, in the top folder of the source: pictures PROGRAM
import { launch, Session } from "./harness";

const WIDTH = 1200;
const browser = await launch();
const session = new Session(browser, process.argv[2]);

async function take(path: string, address: string, height: number) {
  const page = await session.open(address, { viewport: { width: WIDTH, height } });
  await page.screenshot({ path: `docs/${path}` });
}

await take("report.png", session.write("report", "examples/straggler"), 765);

const gpu = "examples/gpu-step/before";
const [, step] = session.table("steps", gpu);
const window = `${Number(step.start_ns)}_${Number(step.start_ns) + Number(step.total_ns)}`;
await take("guides/gpu-timeline.png", `${session.write("report", gpu)}#timeline?window=${window}`, 540);

const [slow, fixed] = ["examples/pipeline/slow", "examples/pipeline/fixed"];
const report = session.write("report", slow);
await take("guides/pipeline-job.png", `${report}#job`, 555);
await take("guides/pipeline-whatif.png", `${report}#whatif?factor=0`, 540);
await take("guides/gate-diff.png", session.write("diff", fixed, slow, "--format", "html"), 480);

await session.close();
await browser.close();
