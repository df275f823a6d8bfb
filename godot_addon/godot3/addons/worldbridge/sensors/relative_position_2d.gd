class_name RLRelativePosition2D
extends "res://addons/worldbridge/sensors/sensor_2d.gd"
## Where another node is, seen from this one.

export var target := NodePath()
## The distance that reads as 1. A farther target keeps its direction.
export var max_distance := 500.0


## The target's x and y along this node's own axes.
func read() -> PoolRealArray:
	var node = _Readings.target_of(self, target)
	if node == null:
		return PoolRealArray()
	var offset: Vector2 = get_pose().inverse() * node.global_transform.origin
	offset = (offset / max_distance).limit_length(1.0)
	return PoolRealArray([offset.x, offset.y])


func get_lines() -> Array:
	var node := get_node_or_null(target)
	if node == null or not "global_transform" in node:
		return []
	return [[global_transform.origin, node.global_transform.origin, _Readings.HIT]]
