@tool
extends Control
## A line chart of the return against the steps of training.

var points := PackedVector2Array()

var _total_steps := 1.0


func _init() -> void:
	custom_minimum_size.y = 110 * EditorInterface.get_editor_scale()


func _draw() -> void:
	var font := get_theme_default_font()
	var font_size := get_theme_default_font_size() - 2
	var faint := get_theme_color(&"font_disabled_color", &"Editor")
	draw_rect(Rect2(Vector2.ZERO, size), get_theme_color(&"dark_color_2", &"Editor"))
	if points.is_empty():
		var middle := Vector2(0, size.y / 2)
		draw_string(font, middle, "Return", HORIZONTAL_ALIGNMENT_CENTER, size.x, font_size, faint)
		return
	var low := points[0].y
	var high := low
	for point: Vector2 in points:
		low = minf(low, point.y)
		high = maxf(high, point.y)
	var area := Rect2(Vector2.ZERO, size).grow(-font_size / 2.0)
	var line := PackedVector2Array()
	for point: Vector2 in points:
		var height := inverse_lerp(low, high, point.y) if high > low else 0.5
		line.append(area.position + area.size * Vector2(point.x / _total_steps, 1 - height))
	if line.size() > 1:
		draw_polyline(line, get_theme_color(&"accent_color", &"Editor"), 2, true)
	var top := area.position + Vector2(0, font_size)
	draw_string(font, top, "%.2f" % high, HORIZONTAL_ALIGNMENT_LEFT, -1, font_size, faint)
	var bottom := Vector2(area.position.x, area.end.y)
	draw_string(font, bottom, "%.2f" % low, HORIZONTAL_ALIGNMENT_RIGHT, area.size.x, font_size, faint)


func clear() -> void:
	points.clear()
	queue_redraw()


func add_point(step: int, total_steps: int, mean_return: float) -> void:
	_total_steps = total_steps
	points.append(Vector2(step, mean_return))
	queue_redraw()
