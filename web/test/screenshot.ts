// Makes the README's picture: screenshot PROGRAM INPUT PNG
import { launch, Session } from "./harness";

const [program, input, path] = process.argv.slice(2);
const browser = await launch();
const session = new Session(browser, program);
const page = await session.open(session.write("report", input), { viewport: { width: 1200, height: 730 } });
await page.screenshot({ path });
await session.close();
await browser.close();
