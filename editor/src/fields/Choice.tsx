import { type ReactNode, useContext, useId } from "react";
import type { Value } from "../document";
import { type FieldProps, FormContext, NEW_EXPRESSION, shown, useValue } from "./form";
import { Row } from "./parts";
import { choicesOf } from "./schema";

export function Choice(props: FieldProps): ReactNode {
  const { path, schema } = props;
  const id = useId();
  const [value = null, write] = useValue(path);
  const { expressions } = useContext(FormContext);
  const choices = [...(choicesOf(schema) ?? []), ...(expressions ? [NEW_EXPRESSION] : [])];
  const fallback = schema.default ?? null;
  return (
    <Row {...props} id={id}>
      <select
        aria-labelledby={id}
        className={value === null ? "muted" : undefined}
        value={value === null ? "" : shown(value)}
        onChange={({ target }) => write(choices[target.selectedIndex - 1])}
      >
        <option value="">{fallback === null ? "Not set" : `${shown(fallback)} (default)`}</option>
        {choices.map(shown).map((each) => (
          <option key={each} value={each}>
            {each === NEW_EXPRESSION ? "An expression…" : each}
          </option>
        ))}
      </select>
    </Row>
  );
}

/** Any of a few. Back at its default, it leaves the file. */
export function Choices(props: FieldProps): ReactNode {
  const { path, schema } = props;
  const id = useId();
  const [value, write] = useValue(path);
  const fallback = Array.isArray(schema.default) ? schema.default : [];
  const chosen = Array.isArray(value) ? value : fallback;

  function toggle(choice: Value): void {
    const now = chosen.includes(choice) ? chosen.filter((each) => each !== choice) : [...chosen, choice];
    write(now.length === fallback.length && now.every((each) => fallback.includes(each)) ? undefined : now);
  }

  return (
    <Row {...props} id={id} aside={!Array.isArray(value) && <span className="meta">default</span>}>
      <fieldset className="ticks" aria-labelledby={id}>
        {schema.items?.enum?.map((each) => (
          <label className="check" key={shown(each)}>
            <input type="checkbox" checked={chosen.includes(each)} onChange={() => toggle(each)} />
            {shown(each)}
          </label>
        ))}
      </fieldset>
    </Row>
  );
}
