//go:build !linux

package shmclient

func populate([]byte) {}
