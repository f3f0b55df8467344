package user

var version = "original"
