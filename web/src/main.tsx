import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import { App } from "./app";
import "./style/frame.css";
import "./style/parts.css";
import "./style/charts.css";

render(<App />, document.getElementById("app") ?? document.body);
