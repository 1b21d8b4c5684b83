// The reference operator with `onFailure: 'retry'`, for which it has no flag.
import { Command } from 'commander';
import { addFlags, toSettings, type Flags } from 'ipam-operator/src/flags.js';
import { createOperator } from 'ipam-operator/src/operator.js';

const flags = addFlags(new Command()).parse().opts<Flags>();
await createOperator({ ...toSettings(flags), onFailure: 'retry' }).run();
