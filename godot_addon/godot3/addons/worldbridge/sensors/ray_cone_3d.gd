class_name RLRayCone3D
extends "res://addons/worldbridge/sensors/rays_3d.gd"
## Rows of rays about this node's -Z axis, read from the top row down, each from left to right.

export var columns := 5
export var rows := 5
export var width_degrees := 60.0
export var height_degrees := 60.0


func _get_layout() -> Array:
	return [columns, width_degrees, rows, height_degrees]
