extends Node2D
## Draws the 2D sensor that is its parent.

const _Compat = preload("../engine.gd")

var _lines := []


func _ready() -> void:
	add_to_group(_Compat.SENSOR_VIEWS)
	set_as_toplevel(true)
	z_index = VisualServer.CANVAS_ITEM_Z_MAX


func _physics_process(_delta: float) -> void:
	var lines: Array = get_parent().get_lines() if get_parent().has_method("get_lines") else []
	if lines != _lines:
		_lines = lines
		update()


func _draw() -> void:
	for line in _lines:
		draw_line(line[0], line[1], line[2], 1.5, true)
