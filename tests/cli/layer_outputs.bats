# predict --layer
load helpers

# The first weights of a model, whose layers then give what can be worked out by hand.
write_counting_model() {
    printf '%s\n' x,y 1,0 2,0 -3,1 >table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, target: y, columns: {x: {type: number, scale: none}, y: category}}
model:
  - dense: {name: twice, units: 2, kernel_initializer: ones, trainable: false}
  - block: {name: around, layers: [dense: {name: sum, units: 3, kernel_initializer: ones, trainable: false}]}
  - activation: {name: cut, activation: relu}
  - dense: {name: answer, units: auto, activation: softmax}
training: {epochs: 1}
YAML
    succeeds fit
}

write_text_model() {
    printf '%s\n' text,y 'a b c,c b' 'b,a' >table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, target: y, columns: {text: text, y: text}}
model:
  - embedding: {name: words, units: 2}
  - time_distributed: {name: each, layers: [dense: {name: inner, units: 2}]}
  - gru: {name: reader, units: 3, return_sequences: true}
  - decoder: {name: writer, units: 4}
training: {epochs: 1}
YAML
    succeeds fit
}

@test "a layer's output takes the place of the targets" {
    write_counting_model
    succeeds predict model.yaml table.csv --layer twice --keep x
    stdout_is x,twice.0,twice.1 1,1,1 2,2,2 -3,-3,-3
    succeeds predict model.yaml table.csv --layer sum
    stdout_is sum.0,sum.1,sum.2 2,2,2 4,4,4 -6,-6,-6
    succeeds predict model.yaml table.csv --layer cut --set precision=bf16
    stdout_is cut.0,cut.1,cut.2 2,2,2 4,4,4 0,0,0
    output=$(printf 'x\n5\n' | trainer predict model.yaml - --layer twice --format jsonl)
    json_holds '. == {"twice.0": 5, "twice.1": 5}'

    succeeds predict model.yaml table.csv --layer around -o out.h5
    output=$(h5dump -d around -y -w 0 out.h5 | tr -d ' \n')
    stdout_has 'H5T_IEEE_F32LEDATASPACESIMPLE{(3,3)'
    stdout_has 'DATA{2,2,2,4,4,4,-6,-6,-6}'
    [[ $(trainer predict model.yaml table.csv --layer answer | column answer.1) == "$(trainer predict model.yaml table.csv | column y.1)" ]]
}

@test "a sequence is blank past its length, and a decoder is not run" {
    write_text_model
    succeeds predict model.yaml table.csv --layer words
    [[ ${lines[0]} == words.0.0,words.0.1,words.1.0,words.1.1,words.2.0,words.2.1 ]]
    [[ ${lines[2]} == "$(cut -d, -f3,4 <<<"${lines[1]}"),,,," ]]
    succeeds predict model.yaml table.csv --layer reader
    [[ ${lines[0]} == *,reader.2.2 ]]
    [[ $(tail -n +1 table.csv | trainer predict model.yaml - --layer reader) == "$output" ]]
}

@test "of several members, the first one's layer is written" {
    write_folded_job
    succeeds fit --set training.epochs=1
    succeeds predict model.yaml shops.csv --layer hidden
    stderr_has "the first of 3 members"
    [[ ${#lines[@]} == 601 && ${lines[0]} == *,hidden.15 ]]
    (($(grep -c ',0,' <<<"$output") > 590)) # a mean of three rectifiers would seldom be 0
}

@test "a layer that cannot be written is refused" {
    write_text_model
    exits 2 predict model.yaml table.csv --layer reeder
    stderr_has "has no layer 'reeder'; did you mean 'reader'?"
    exits 2 predict model.yaml table.csv --layer backbone
    stderr_has "it has words, each, reader, writer"
    exits 2 predict model.yaml table.csv --layer inner
    stderr_has "name 'each', which holds it"
    exits 2 predict model.yaml table.csv --layer writer
    stderr_has "is a decoder"
    exits 2 predict model.yaml table.csv --layer words --explain
    stderr_has "--layer leaves out"
}

@test "a pipe may bring a longer sequence than any before it" {
    write_text_model
    printf '%s\n' text a 'a b c a b' >new.csv
    succeeds predict model.yaml new.csv --layer words
    { head -n 2 new.csv && sleep 0.5 && tail -n 1 new.csv; } | trainer predict model.yaml - --layer words >piped.csv
    [[ $(<piped.csv) == "$output" ]]
    [[ $(printf '{"text": "%s"}\n' a 'a b c a b' | trainer predict model.yaml - --layer words) == "$output" ]]
}
