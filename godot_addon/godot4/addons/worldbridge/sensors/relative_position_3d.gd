@tool
@icon("../icons/relative_position_3d.svg")
class_name RLRelativePosition3D
extends "res://addons/worldbridge/sensors/sensor_3d.gd"
## Where another node is, seen from this one.

@export var target := NodePath()
## The distance that reads as 1. A farther target keeps its direction.
@export var max_distance := 10.0


## The target's x, y and z along this node's own axes.
func read() -> PackedFloat32Array:
	var node = _Readings.target_of(self, target)
	if node == null:
		return PackedFloat32Array()
	var offset: Vector3 = get_pose().inverse() * node.global_transform.origin
	offset = (offset / max_distance).limit_length(1.0)
	return PackedFloat32Array([offset.x, offset.y, offset.z])


func get_lines() -> Array:
	var node := get_node_or_null(target)
	if node == null or not "global_transform" in node:
		return []
	return [[global_transform.origin, node.global_transform.origin, _Readings.HIT]]
