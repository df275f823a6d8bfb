class_name RLNearest2D
extends "res://addons/worldbridge/sensors/sensor_2d.gd"
## Where the nearest nodes of a group are, and how they move.

const _Nearest = preload("nearest.gd")

export var group := ""
export var count := 4
## The distance that reads as 1. Nothing farther is seen.
export var max_distance := 500.0
## The speed that reads as 1.
export var max_speed := 500.0


## For each node, nearest first: its nearness, its direction and its velocity. Zeros fill the rest.
func read() -> PoolRealArray:
	return _Nearest.read(self, Vector2.ZERO)


func get_lines() -> Array:
	return _Nearest.lines(self)
