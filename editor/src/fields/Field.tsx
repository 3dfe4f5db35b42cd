/** A form from a schema. A group and a map hold fields in turn. */

import { type ReactNode, useContext, useId, useRef, useState } from "react";
import { type Path, removeEntry, renameEntry, set } from "../document";
import { attempt, edit, useDraft } from "../draft/store";
import { Prose } from "../frame/Prose";
import { Choice, Choices } from "./Choice";
import { type FieldProps, FormContext, NEW_EXPRESSION, useValue } from "./form";
import { NameInput } from "./NameInput";
import { useLastingKeys } from "./names";
import { ProblemsOf, Row } from "./parts";
import { isMapping, kindOf, labelOf, resolved, type Schema } from "./schema";
import { Typed } from "./Typed";

export function Field(given: FieldProps): ReactNode {
  const { doc, root } = useContext(FormContext);
  const props = { ...given, schema: resolved(given.schema, root) };
  // A control is not swapped for another while it is typed in.
  const kind = useRef(kindOf(props.schema, doc.get(props.path)));
  const typing = useDraft((draft) => draft.typist === JSON.stringify(props.path));
  if (!typing) kind.current = kindOf(props.schema, doc.get(props.path));
  if (kind.current === "choice") return <Choice {...props} />;
  if (kind.current === "choices") return <Choices {...props} />;
  if (kind.current === "group") return <Group {...props} />;
  if (kind.current === "map") return <Entries {...props} />;
  return <Typed {...props} kind={kind.current} />;
}

interface FieldsProps {
  path: Path;
  schema: Schema;
  except?: string[];
  /** How many are shown though they are not set. The others are one click away. */
  first?: number;
}

/** A field for each key of the schema, and for each other key that the file has there. */
export function Fields({ path, schema, except = [], first = Infinity }: FieldsProps): ReactNode {
  const { doc } = useContext(FormContext);
  const stated = doc.keys(path);
  const { properties = {}, required = [] } = schema;
  const known = Object.entries(properties).map(([key, each]) => ({
    key,
    nested: Boolean(each.$ref ?? each.anyOf?.[0]?.$ref),
  }));
  const ordered = known
    .toSorted((one, other) => Number(one.nested) - Number(other.nested))
    .map(({ key }) => key);
  const keys = [...new Set([...ordered, ...stated])].filter((key) => !except.includes(key));

  // A field that has been shown stays, or emptying it would take it from under the cursor.
  const [all, setAll] = useState(false);
  const seen = useRef(new Set<string>()).current;
  for (const key of [...keys.slice(0, first), ...required, ...stated]) seen.add(key);
  const hidden = all ? [] : keys.filter((key) => !seen.has(key));
  return (
    <>
      <ProblemsOf path={path} />
      {keys
        .filter((key) => !hidden.includes(key))
        .map((key) => (
          <Field
            key={key}
            path={[...path, key]}
            label={labelOf(key)}
            schema={properties[key] ?? {}}
            required={required.includes(key)}
          />
        ))}
      {hidden.length > 0 && (
        <button type="button" className="more" onClick={() => setAll(true)}>
          More options <span className="meta">{hidden.map(labelOf).join(", ")}</span>
        </button>
      )}
    </>
  );
}

function Group({ path, label, schema }: FieldProps): ReactNode {
  const [value] = useValue(path);
  const stated = isMapping(value);
  const [open, setOpen] = useState(stated);
  return (
    <details
      className="group"
      data-key={path.at(-1)}
      open={open}
      onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}
    >
      <summary>
        {label} {!stated && <span className="meta">not set</span>}
      </summary>
      {open && schema.description && (
        <p className="meta">
          <Prose>{schema.description}</Prose>
        </p>
      )}
      {open && <Fields path={path} schema={schema} />}
    </details>
  );
}

/** A mapping whose keys the user names, such as headers. */
function Entries(props: FieldProps): ReactNode {
  const { path, label, schema } = props;
  const id = useId();
  const [, write] = useValue(path);
  const { doc, expressions } = useContext(FormContext);
  const keys = doc.keys(path);
  const lasting = useLastingKeys(keys);
  const each = typeof schema.additionalProperties === "object" ? schema.additionalProperties : {};
  const add = (key: string): string | null =>
    keys.includes(key) ? `There is a ${key} already.` : attempt((doc) => set(doc, [...path, key], ""));
  const lastValue = (input: HTMLElement) =>
    input.parentElement?.previousElementSibling?.querySelector<HTMLElement>(".cm-content");
  return (
    <Row {...props} id={id} exact aside={expressions && !keys.length && <AsExpression write={write} />}>
      {keys.map((key) => (
        <div className="entry" key={lasting.get(key)}>
          <NameInput
            label={`Name of ${key}`}
            name={key}
            rename={(to) => attempt((doc) => renameEntry(doc, [...path, key], to))}
          />
          <Field path={[...path, key]} label={`${label}: ${key}`} schema={each} stays />
          <button
            type="button"
            className="bare small"
            aria-label={`Remove ${key}`}
            onClick={() => edit((doc) => removeEntry(doc, [...path, key]))}
          >
            ×
          </button>
        </div>
      ))}
      <NameInput label={`Add to ${label}`} name="" hint="Add a name" rename={add} next={lastValue} />
    </Row>
  );
}

function AsExpression({ write }: { write: (value: string) => void }): ReactNode {
  return (
    <button type="button" className="switch" onClick={() => write(NEW_EXPRESSION)}>
      Use an expression
    </button>
  );
}
