const SIXTEEN_DIGITS = /\d{16}/;
const LONG_INTEGER = /^-?[1-9]\d{15,20}$/;
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[-+.\deE]*/g;

export interface ExactJson {
  readonly value: unknown;
  /** `JSON.stringify`, but the document's integers beyond 2^53 get their own digits back, wherever they have moved. */
  readonly stringify: (value: unknown) => string;
}

/**
 * Kubernetes stores an int64 exactly, and a JavaScript number cannot. So each such integer is read as a number of its
 * own that stands in for it: the nearest that is still free. Stand-ins are equal and ordered as their integers are.
 */
export function parseExactly(text: string): ExactJson {
  const standIns = SIXTEEN_DIGITS.test(text) ? chooseStandIns(text) : undefined;
  if (!standIns?.size) return { value: JSON.parse(text), stringify: JSON.stringify };
  const originals = new Map([...standIns].map(([digits, standIn]) => [standIn, digits]));
  return {
    value: JSON.parse(replaceNumbers(text, (digits) => standIns.get(digits))),
    stringify: (value) => replaceNumbers(JSON.stringify(value), (digits) => originals.get(digits)),
  };
}

/** Maps each unsafe integer to its stand-in, both as they are written. */
function chooseStandIns(text: string): Map<string, string> {
  const magnitudes = new Set<bigint>();
  const unsafe = new Set<string>();
  replaceNumbers(text, (digits) => {
    if (!LONG_INTEGER.test(digits) || Number.isSafeInteger(Number(digits))) return;
    unsafe.add(digits);
    magnitudes.add(BigInt(digits.replace('-', '')));
  });
  const standIns = new Map<string, string>();
  let taken = 0;
  for (const magnitude of [...magnitudes].sort((a, b) => (a < b ? -1 : 1))) {
    taken = Math.max(Number(magnitude), taken + taken * Number.EPSILON);
    for (const sign of ['', '-']) if (unsafe.has(sign + magnitude)) standIns.set(sign + magnitude, sign + taken);
  }
  return standIns;
}

function replaceNumbers(json: string, replace: (digits: string) => string | void): string {
  let inString = false;
  return json.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString;
    else if (!inString) return replace(token) ?? token;
    return token;
  });
}
