@tool
extends EditorProperty
## Edits a list of names, or a Dictionary from names to amounts, with a menu to add from.

const _Choices = preload("choices.gd")
const _Warnings = preload("warnings.gd")

var menu := MenuButton.new()

var _kinds := 0
var _rows := VBoxContainer.new()
var _shown: Variant = null


## [param kinds] is a sum of Member.Kind, or 0 for input actions.
func _init(kinds := 0) -> void:
	_kinds = kinds
	menu.text = "Add..."
	menu.flat = false
	menu.about_to_popup.connect(_fill_menu)
	add_child(menu)
	add_focusable(menu)
	add_child(_rows)
	set_bottom_editor(_rows)


func _update_property() -> void:
	var value: Variant = _value()
	if value == _shown:
		return
	_shown = value
	for row: Node in _rows.get_children():
		row.hide()
		row.queue_free()
	for entry: Variant in value:
		_rows.add_child(_make_row(str(entry), value[entry] if value is Dictionary else null))


func add_entry(entry: String) -> void:
	var value: Variant = _value()
	if value is Dictionary:
		value[entry] = value.get(entry, 1.0)
	elif not entry in value:
		value.append(entry)
	emit_changed(get_edited_property(), value)


func _value() -> Variant:
	return get_edited_object().get(get_edited_property()).duplicate()


func _make_row(entry: String, amount: Variant) -> Control:
	var row := HBoxContainer.new()
	var text := LineEdit.new()
	text.text = entry
	text.size_flags_horizontal = SIZE_EXPAND_FILL
	text.text_submitted.connect(func(_text: String) -> void: text.release_focus())
	text.focus_exited.connect(func() -> void: _replace(entry, text.text))
	row.add_child(text)
	if amount != null:
		var number := SpinBox.new()
		number.step = 0.001
		number.custom_arrow_step = 1
		number.min_value = -1e6
		number.max_value = 1e6
		number.value = amount
		number.tooltip_text = "What each emission of the signal pays, or each rise of 1."
		number.value_changed.connect(_set_amount.bind(entry))
		row.add_child(number)
	var remove := Button.new()
	remove.flat = true
	remove.icon = EditorInterface.get_editor_theme().get_icon(&"Remove", &"EditorIcons")
	remove.pressed.connect(_replace.bind(entry, ""))
	row.add_child(remove)
	return row


# With an empty text, the entry is removed.
func _replace(entry: String, text: String) -> void:
	var old: Variant = _value()
	if text == entry or not entry in old:
		return
	var value: Variant = {} if old is Dictionary else PackedStringArray()
	for each: Variant in old:
		var renamed: String = text if each == entry else each
		if renamed != "" and old is Dictionary:
			value[renamed] = old[each]
		elif renamed != "":
			value.append(renamed)
	emit_changed(get_edited_property(), value)


func _set_amount(amount: float, entry: String) -> void:
	_shown = _value()
	_shown[entry] = amount
	emit_changed(get_edited_property(), _shown.duplicate())


func _fill_menu() -> void:
	var popup := menu.get_popup()
	popup.clear(true)
	var groups := {}
	if _kinds == 0:
		var is_built_in := func(action: String) -> bool: return action.begins_with("ui_")
		var actions := _Warnings.input_actions()
		_fill(popup, actions.filter(func(action: String) -> bool: return not is_built_in.call(action)))
		groups["Built-in"] = actions.filter(is_built_in)
	else:
		groups = _Choices.by_node(get_edited_object(), _kinds)
	for title: String in groups:
		var submenu := PopupMenu.new()
		_fill(submenu, groups[title])
		popup.add_submenu_node_item(title, submenu)


func _fill(popup: PopupMenu, entries: Array) -> void:
	for entry: String in entries:
		popup.add_item(entry.get_slice(":", 1) if ":" in entry else entry)
		popup.set_item_metadata(-1, entry)
	if not popup.index_pressed.is_connected(_on_chosen):
		popup.index_pressed.connect(_on_chosen.bind(popup))


func _on_chosen(index: int, popup: PopupMenu) -> void:
	add_entry(popup.get_item_metadata(index))
