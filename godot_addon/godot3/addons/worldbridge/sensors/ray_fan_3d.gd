class_name RLRayFan3D
extends "res://addons/worldbridge/sensors/rays_3d.gd"
## A fan of rays about this node's -Z axis, read from left to right.

export var rays := 16
export var spread_degrees := 360.0


func _get_layout() -> Array:
	return [rays, spread_degrees, 1, 0.0]
