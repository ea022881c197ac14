#!/usr/bin/env bash
# Runs a test. cmocka 1.1.5 reports a skipped case as `not ok N # SKIP NAME`, which is a failure in
# TAP. This makes it `ok N NAME # SKIP REASON`, with the reason from a `# skipped:` line before it.
[[ ${CMOCKA_MESSAGE_OUTPUT-} ]] || exec "$@"
set -o pipefail
"$@" | sed -uE '/^# skipped: /{s///;h;d}
	/^(not )?ok ([0-9]+) # SKIP (.*)/{s//ok \2 \3 # SKIP /;G;s/\n//;x;z;x}'
