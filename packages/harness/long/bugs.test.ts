import { describe, expect, it } from 'vitest';
import { explore } from '../src/index.js';
import { bugs } from '../test/bugs.js';

const onProgress = () => {};

describe.for(Object.keys(bugs))('%s', (name) => {
  it('is found', async () => {
    const { runs, findings } = await explore({ ...bugs[name].buggy, onProgress });
    console.log(`${name}: ${findings.length} of ${runs} runs, such as: ${findings[0]?.message}`);
    expect(findings).not.toEqual([]);
  });

  it.for([1, 2, 3])('is not found in its corrected twin, in exploration %i', async () => {
    expect((await explore({ ...bugs[name].fixed, onProgress })).findings).toEqual([]);
  });
});
