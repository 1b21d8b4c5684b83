/** Whether an Accept header ranks HTML above JSON. A tie, as with curl's wildcard, goes to JSON. */
export function prefersHtml(accept = ''): boolean {
  const qualities = new Map<string, number>();
  for (const range of accept.toLowerCase().split(',')) {
    const [type = '', ...parameters] = range.split(';').map((part) => part.trim());
    qualities.set(type, Number(parameters.find((parameter) => parameter.startsWith('q='))?.slice(2) ?? 1));
  }
  const quality = (type: string, subtype: string) =>
    qualities.get(`${type}/${subtype}`) ?? qualities.get(`${type}/*`) ?? qualities.get('*/*') ?? 0;
  return quality('text', 'html') > quality('application', 'json');
}
