import "@xyflow/react/dist/base.css";
import "./frame/frame.css";
import "./canvas/canvas.css";
import "./text/text.css";
import "./inspector/inspector.css";
import { createRoot } from "react-dom/client";
import { keepExplained } from "./draft/explaining";
import { openLinkedDraft } from "./draft/links";
import { keepStored } from "./draft/storage";
import { Editor } from "./frame/Editor";
import { root } from "./page";

keepStored();
keepExplained();
void openLinkedDraft();
addEventListener("hashchange", openLinkedDraft);
createRoot(root).render(<Editor />);
