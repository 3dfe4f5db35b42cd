/** What belongs to no node. */

import { type ReactNode, useContext, useState } from "react";
import { remove, set } from "../document";
import { edit } from "../draft/store";
import { Field, Fields } from "../fields/Field";
import { FormContext, shown } from "../fields/form";
import { isMapping, keysOf, labelOf, resolved, type Schema } from "../fields/schema";
import { page } from "../page";

const TOP = page.schema.properties ?? {};

const TRIGGERS = new Map(
  (TOP.triggers?.items?.anyOf ?? []).flatMap((each): [string, Schema][] => {
    const schema = resolved(each, page.schema);
    const type = schema.properties?.type;
    return (type?.enum ?? [type?.const ?? ""]).map((name) => [shown(name), schema]);
  }),
);

export function WorkflowForm(): ReactNode {
  const field = (key: string, label = labelOf(key)): ReactNode => (
    <Field path={[key]} label={label} schema={TOP[key] ?? {}} stays={key === "name"} />
  );
  return (
    <>
      <section className="part" aria-label="Workflow">
        <h2>Workflow</h2>
        {field("name")}
        {field("description")}
        {field("label")}
        {field("vars", "Variables")}
      </section>
      <Triggers />
      <section className="part" aria-label="Settings">
        <h2>Settings</h2>
        <Fields path={["settings"]} schema={{ properties: keysOf("SettingsShape") }} />
      </section>
    </>
  );
}

function Triggers(): ReactNode {
  const stated = useContext(FormContext).doc.get(["triggers"]);
  const triggers = (Array.isArray(stated) ? stated : []).map((each) => (isMapping(each) ? each : {}));

  // The keys choose each option that they pass, so choosing one does not add it.
  const [type, setType] = useState([...TRIGGERS.keys()][0] ?? "");

  function add(): void {
    let id = type;
    for (let number = 2; triggers.some((each) => each.id === id); number++) id = `${type}-${number}`;
    edit((doc) => set(doc, ["triggers", triggers.length], { id, type }));
  }

  return (
    <section className="part" aria-label="Triggers">
      <h2>Triggers</h2>
      {triggers.map(({ type = "" }, position) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: its id changes as it is typed
        <details className="group" key={`${position} of ${triggers.length} ${shown(type)}`} open>
          <summary>{shown(type)}</summary>
          <Fields
            path={["triggers", position]}
            schema={TRIGGERS.get(shown(type)) ?? {}}
            except={["type", "description"]}
            first={2}
          />
          <button
            type="button"
            className="small"
            onClick={() => edit((doc) => remove(doc, ["triggers", position]))}
          >
            Remove this trigger
          </button>
        </details>
      ))}
      <div className="pair">
        <select
          aria-label="Type of a new trigger"
          value={type}
          onChange={({ target }) => setType(target.value)}
        >
          {[...TRIGGERS.keys()].map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
        <button type="button" onClick={add}>
          Add a trigger
        </button>
      </div>
    </section>
  );
}
