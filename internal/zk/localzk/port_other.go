//go:build !linux

package localzk

// reservePort finds a port that is free now. Only Linux lets it be held for the server.
func reservePort() (port, error) {
	listener, err := listen()
	if err != nil {
		return port{}, err
	}
	return port{number: portOf(listener)}, listener.Close()
}
