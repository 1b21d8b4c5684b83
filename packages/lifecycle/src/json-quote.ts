/**
 * V8 quotes up to 20 characters of the input, as in `Unexpected token 'h', "hunter2" is not valid JSON`. The pattern leaves
 * room for a copy of that message which has been escaped, or truncated in the middle of the quotation.
 */
const QUOTATION = /Unexpected token \\?'.{1,160}?(?: is not valid JSON|…$)/gs;

/**
 * Removes what `JSON.parse` quotes of its input, which may be a Secret's value. It goes by the text and not by the type of the
 * error, since other errors repeat their cause's message.
 */
export function cutJsonQuotes(text: string): string {
  return text.replace(QUOTATION, 'Unexpected token: the text (withheld) is not valid JSON');
}
