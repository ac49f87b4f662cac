// What an operation lowers itself with: its node's tensors in, steps out.
#pragma once

#include "graph/ir/operation.hpp"
#include "graph/schedule/schedule.hpp"

namespace convops::graph {

class StepBuilder final : public InputViews {
public:
    StepBuilder(const InputViews& inputs, const TensorView& result, const Shape& order,
                Schedule& schedule)
        : InputViews(inputs), result_(result), order_(order), schedule_(schedule) {}

    // It is where its readers want it, so it may have any strides and storage.
    const TensorView& result() const { return result_; }

    // Whether a layer may have weights for each sample, which only a stack can run.
    bool runs_by_bands() const { return network().runs_by_bands(); }

    Schedule& schedule() const { return schedule_; }

    TensorView allocate(const Shape& dims, const Shape& order, const Storage& storage) {
        return schedule_.allocate(dims, order, storage);
    }

    // The operands that are stored come first. Each broadcasts to the step's domain.
    void add_rows(const RowStep& step, std::vector<TensorView> operands);

    // The operands are those of kLayerRoles. This sets the problem's dtypes and strides.
    void add_layer(LayerStep step, std::vector<TensorView> operands);

    void add_resampling(const ResampleStep& step, const TensorView& x, const TensorView& result);
    void look_up(const TensorView& x, const TensorView& table, const TensorView& result);

    // These convert to the storage of `to`, and add no step that would do nothing.
    void fill(float value, const TensorView& to);
    void copy(const TensorView& from, const TensorView& to);           // `from` broadcasts
    void copy_in_order(const TensorView& from, const TensorView& to);  // between any two shapes

    // These give the view itself where it will do, and else a copy. An absent one stays so.
    TensorView stored_as(const TensorView& view, const Storage& storage);
    TensorView reshaped(const TensorView& view, const Shape& shape, const Storage& storage);

    // Calls write(a view of that shape and storage), and sees that its elements end up in `to`.
    template <class Write>
    void write_reshaped(const TensorView& to, const Shape& shape, const Storage& storage,
                        Write write) {
        const std::optional<TensorView> same = to.reshaped(shape);
        if (same && to.storage() == storage) return write(*same);
        const TensorView between = allocate(shape, row_major(shape.size()), storage);
        write(between);
        copy_in_order(between, to);
    }

    // The result, or a tensor in its stead if it is not stored so. The caller then copies that.
    TensorView result_stored_as(const Storage& storage) {
        return result_.storage() == storage ? result_ : allocate(result_.dims, order_, storage);
    }

private:
    const TensorView& result_;
    const Shape& order_;
    Schedule& schedule_;
};

}  // namespace convops::graph
