package localzk

import (
	"fmt"
)

// Windows has no shell to tidy up after the program.
var errPlatform = fmt.Errorf("%w: a local ensemble is not supported on Windows, except under WSL", errAbsent)
