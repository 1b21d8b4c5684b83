import { defineConfig } from 'tsup';
import { packageOptions } from '../../tsup.config.js';

export default defineConfig((given) => ({
  ...packageOptions(given),
  entry: {
    index: 'src/index.ts',
    ...(given.env?.emit !== 'types' && { main: 'src/main.ts', 'dev-operator': 'src/dev/operator.ts' }),
  },
}));
