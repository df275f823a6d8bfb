extends Node2D

const ROOM := Rect2(40, 40, 560, 400)

var score := 0


func _ready() -> void:
	_move_coin()


func _move_coin() -> void:
	$Coin.position = ROOM.position + ROOM.size * Vector2(randf(), randf())


func _on_coin_body_entered(_body: Node2D) -> void:
	score += 1
	$Score.text = "Coins: %d" % score
	_move_coin()


func _on_player_died() -> void:
	get_tree().reload_current_scene.call_deferred()
