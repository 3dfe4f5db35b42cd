// The server writes times in UTC. This writes them in the reader's zone.
"use strict";

const localizeTimes = (() => {
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const day = { month: "short", day: "numeric" };
  const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
  const forms = {
    clock: format(clock),
    day: format(day),
    precise: format({ ...clock, second: "2-digit", fractionalSecondDigits: 3 }),
    full: (date) => (date.getFullYear() === new Date().getFullYear() ? thisYear : otherYear)(date),
    relative,
  };
  const thisYear = format({ ...day, ...clock, second: "2-digit" });
  const otherYear = format({ ...day, ...clock, year: "numeric" });
  const whole = format({ dateStyle: "full", timeStyle: "long", hourCycle: "h23" });

  function relative(date) {
    const seconds = (Date.now() - date) / 1000;
    const size = Math.abs(seconds);
    if (size < 45) return seconds > -2 ? "just now" : `in ${Math.round(size)} s`;
    if (size > 7 * 86400) return forms.full(date);
    const [unit, name] = size < 3570 ? [60, "min"] : size < 2 * 86400 ? [3600, "h"] : [86400, "days"];
    const amount = `${Math.round(size / unit)} ${name}`;
    return seconds > 0 ? `${amount} ago` : `in ${amount}`;
  }

  return (root) => {
    for (const time of root.querySelectorAll("time[data-form]")) {
      const date = new Date(time.dateTime);
      time.textContent = forms[time.dataset.form](date);
      time.title = whole(date);
    }
  };
})();

localizeTimes(document);
