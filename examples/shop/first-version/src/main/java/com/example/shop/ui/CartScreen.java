package com.example.shop.ui;

import com.example.shop.cart.Cart;
import com.example.shop.delivery.DeliveryEstimate;
import com.example.shop.delivery.ShippingMethod;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;

public final class CartScreen {
    private final DeliveryEstimate estimate;

    public CartScreen(LocalDate today) {
        this.estimate = new DeliveryEstimate(today);
    }

    public String render(Cart cart, ShippingMethod shipping) {
        List<String> rows = new ArrayList<>();
        cart.quantities().forEach((product, quantity) -> rows.add(quantity + " x " + product.name()));
        rows.add("Subtotal: " + cart.subtotal());
        rows.add("Shipping: " + shipping.fee());
        rows.add(estimate.label(shipping));
        return String.join("\n", rows);
    }
}
