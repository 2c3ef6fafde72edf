package frame

// containerStream is the output of a container that a line came from.
type containerStream uint8
